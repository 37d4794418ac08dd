from srmflow.cli import terminal


def schema() -> None:
    """Print the JSON Schema of the campaign file, for editors.

    \b
    srmflow schema > srmflow.schema.json
    """
    import json

    from srmflow.operations.schema import schema

    terminal.say(json.dumps(schema(), indent=2))
