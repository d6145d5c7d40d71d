"""Turns pages into the text of files."""

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from flow_assets.common.html_redaction import without_secrets
from flow_assets.documentation.layout import Drawing, lay_out
from flow_assets.documentation.pages import EntityPage, Site


def render(site: Site, template: str) -> dict[str, str]:
    """Returns the text of each file of the site, by file name."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        finalize=without_secrets,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"site": site, "linked_style": template == "html+css"}

    def text(name: str, **values: object) -> str:
        return environment.get_template(name).render(page=values.pop("page", None), **values)

    if template == "text":
        return {"project.txt": text("project.txt")}
    files = {"index.html": text("index.html", drawing=_whole(site.only(lambda name: name.category != "mapping")))}
    # The name under which Flowman's readers have bookmarked it.
    files["project.html"] = files["index.html"]
    files["checks.html"] = text("checks.html")
    if site.has_lineage:
        files["lineage.html"] = text("lineage.html", drawing=_whole(site))
    if template == "html+css":
        files["project.css"] = text("project.css")
    return files | {
        name.file: text("page.html", page=page, drawing=_around(page, site)) for name, page in site.pages.items()
    }


def _whole(site: Site) -> Drawing:
    """Lays out the whole graph, without unconnected nodes."""
    used = {name for page in site.pages.values() for name in page.inputs}
    return lay_out({name: page.inputs for name, page in site.pages.items() if page.inputs or name in used})


def _around(page: EntityPage, site: Site) -> Drawing:
    near = dict.fromkeys([*page.inputs, page.name, *site.users(page.name)])
    return lay_out(
        {name: [n for n in site.pages[name].inputs if n in near and page.name in (n, name)] for name in near}
    )
