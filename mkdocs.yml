site_name: fastw2v
site_dir: build/site
strict: true
theme: readthedocs
hooks: [docs/command_reference.py]
exclude_docs: "*.py"
validation: { anchors: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/assigned_methods.py]
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options: { warnings: false }
nav:
  - Getting started: index.md
  - Input: [corpus.md, text.md, recommendations.md, graphs.md]
  - Models: [word2vec.md, fasttext.md, doc2vec.md, glove.md, language-models.md]
  - Training at scale: [long-runs.md, gpu.md, clusters.md]
  - Using vectors: [vectors.md, pretrained.md, search.md, comparing.md, applying.md, debiasing.md]
  - Reference: [api.md, commands.md, formats.md, migration.md, limits.md, benchmarks.md, architecture.md]
