site_name: gpulinalg
site_description: Batched linear algebra for NumPy and CuPy arrays
site_dir: build/site
strict: true
use_directory_urls: false

# Paths count from the root of the repository: see the hooks.
nav:
  - Overview: README.md
  - Using it:
      - Installing: docs/install.md
      - Guide: docs/guide.md
      - Accelerating NumPy: docs/accelerate.md
      - Migrating: docs/migrating.md
      - PyTorch, JAX and Dask: docs/interop.md
      - GPU: docs/gpu.md
      - Examples: examples/README.md
  - Reference:
      - API reference: docs/reference.md
      - Command-line tools: docs/tools.md
      - Performance: docs/performance.md
      - Accuracy: docs/accuracy.md
      - Changelog: CHANGELOG.md
  - Working on it:
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
not_in_nav: /examples/*.py
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, examples, gpulinalg]

hooks: [docs/theme/hooks.py]
extra_css: [docs/theme/style.css]
extra: { generator: false }

theme:
  name: material
  font: false # it would come from another host
  icon: { logo: material/matrix }
  features: [content.code.copy, navigation.sections, navigation.footer, toc.follow]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false # the sources alone, so the site needs no build
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/theme/docstrings.py]
            heading_level: 3
            line_length: 200 # the browser wraps the signatures
            members: false
            separate_signature: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
