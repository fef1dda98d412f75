# `make docs` builds the manual into site/. The hook adds the README, and writes the reference.
site_name: oplt
# With this, and without web fonts, the pages open from a folder and need no network.
use_directory_urls: false
theme:
  name: material
  font: false
  icon:
    logo: material/tag-multiple
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
  features: [content.code.copy, navigation.footer, navigation.sections]

extra_css: [site.css]

exclude_docs: hooks/
hooks: [docs/hooks/pages.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc:
      permalink: true
      toc_depth: 4

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core, service]
          options:
            extensions: [docs/hooks/examples.py]
            # Docstrings may explain several parameters on one line, and leave types to signatures.
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/train.md
      - guides/vocabulary.md
      - guides/review.md
      - guides/label.md
      - guides/application.md
      - guides/python.md
      - guides/undo.md
      - guides/erase.md
      - guides/switch.md
  - Background:
      - concepts.md
      - operations.md
      - changelog.md
      - benchmarks.md
      - design.md
      - contributing.md
  - Reference:
      - reference/command.md
      - reference/python.md
      - reference/http.md
      - reference/files.md
      - reference/model-settings.md
      - reference/service-settings.md
      - reference/metrics.md
      - reference/internals.md
