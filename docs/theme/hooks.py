"""Lays the site out as the repository is, so that one relative link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
PUBLISHED = (
    "*.md",
    "docs/**/*.md",
    "docs/**/*.png",
    "docs/**/*.svg",
    "docs/theme/*.css",
    "examples/*.md",
    "examples/*.py",
)


class RepositoryFile(File):
    def is_documentation_page(self) -> bool:
        return self.src_uri.endswith((".md", ".py"))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [str(path.relative_to(ROOT)) for pattern in PUBLISHED for path in sorted(ROOT.glob(pattern))]
    return Files(
        theme + [RepositoryFile(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    )


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """A program's page is its listing."""
    path = page.file.src_uri
    return f"# {path}\n\n```python\n{markdown}```" if path.endswith(".py") else markdown
