from srmflow.cli import options
from srmflow.cli.render import terminal


def why(
    tasks: options.Tasks = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Say why tasks failed or wait, and what to do about it.

    Failures are grouped by cause and host. If the storage is down, the journals still answer.

    \b
    srmflow why
    srmflow why events/17
    srmflow why --json | jq -r '.failures[] | select(.blame == "storage") | .tasks[]'
    """
    from srmflow.cli.render import explanation
    from srmflow.monitoring.diagnosis import diagnose

    found = diagnose(options.load(file), tasks or ())
    for gap in found.status.warnings:
        terminal.warn(gap)
    if as_json:
        terminal.emit_json(explanation.fields(found, file))
    else:
        terminal.say("\n\n".join(explanation.paragraphs(found, file)))
