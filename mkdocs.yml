site_name: jaxrot
site_dir: build/site
theme: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            force_inspection: true  # the package exports its names lazily
            inherited_members: true
            filters: ["!^_", "!^(blocks|count|index|replicate|shown|listed)$"]
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            heading_level: 3
validation:
  links:
    not_found: info  # links into the repository
nav:
  - index.md
  - rotating.md
  - criteria.md
  - writing-a-criterion.md
  - masks-and-groups.md
  - batches.md
  - analyses.md
  - questionnaires.md
  - fields.md
  - uncertainty.md
  - comparing.md
  - command-line.md
  - performance.md
  - coming-from.md
  - reference.md
  - architecture.md
