"""A Griffe extension that documents `name = module.function` in a class body as a method."""

import copy
import re

import griffe


class AssignedMethods(griffe.Extension):
    def on_class(self, *, cls, **_):
        for name, member in list(cls.members.items()):
            source = "" if member.is_alias else str(getattr(member, "value", ""))
            match = re.fullmatch(r"(?:staticmethod\()?(\w+)\.(\w+)\)?", source)
            if match and cls.module.imports.get(match[1], "").startswith("fastw2v."):
                target = cls.module[match[1]][match[2]].final_target
                if target.is_function:
                    method = copy.copy(target)
                    method.name = name
                    method.lineno = member.lineno
                    cls.set_member(name, method)
