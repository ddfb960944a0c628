"""`cuvee compile`"""

from cuvee.cli import shared


def compile() -> None:
    """Compile every kernel now, as when an image is built, so that no later command has to."""
    from cuvee.engine.precompile import start_precompilation

    start_precompilation(-1)
    from cuvee.workflow.compile import compile_kernels

    shared.print_to_stderr(f"The kernels are compiled, and kept in {compile_kernels()}")
