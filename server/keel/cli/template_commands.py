"""`keel commands`."""

import click


@click.command()
def commands() -> None:
    """List the /commands that a prompt can begin with.

    For example: keel run /review
    """
    from pathlib import Path

    from keel.agent.prompting.template_list import templates_near
    from keel.agent.service import Service
    from keel.cli.screen import inert
    from keel.cli.terminal import Terminal

    service = Service([Path.cwd()], Terminal().ask)
    if problem := service.project().problem:
        raise problem
    templates = templates_near(service, None)
    width = max(len(each.name) for each in templates)
    for each in templates:
        click.echo(inert(f"/{each.name:{width}}  {' '.join(each.description.split())}".rstrip()))
