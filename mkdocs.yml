# Build with scripts/manual, which gathers the pages, and adds the navigation and the reference.
site_name: srmflow
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc:
      permalink: true
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            show_signature_annotations: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]
