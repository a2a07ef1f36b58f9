"""An MkDocs hook that appends each command's help text to commands.md."""

import re
import subprocess
import sys


def get_help(*command):
    arguments = [sys.executable, "-m", "fastw2v", *command, "--help"]
    return subprocess.check_output(arguments, text=True)


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "commands.md":
        return markdown
    for name in re.findall(r"^ {4}(\w+)", get_help().partition("COMMAND\n")[2], re.MULTILINE):
        markdown += f"\n## {name}\n\n```text\n{get_help(name)}```\n"
    return markdown
