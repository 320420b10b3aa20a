from coverslip.jobs.waiting import wait_for
from coverslip_ops.ingest.slide_import import start_slide_import


def bring_in(project, *paths, manifest=None, **options):
    if manifest:
        (table := paths[0].parent / "manifest.csv").write_text(manifest)
    job = start_slide_import(
        project=project, paths=list(map(str, paths)), by=None, manifest=manifest and table, **options
    )
    return wait_for(job).result


def causes(result):
    return {failure["file"]: failure["cause"] for failure in result["failed"]}
