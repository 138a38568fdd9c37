"""The commands that prepare an installation."""

import typer

lazy from birdbin.analyses.warm_up import warm_up
lazy from birdbin.stan.toolchain import install_stan

commands = typer.Typer()


@commands.command("warm-up")
def compile_kernels() -> None:
    """Compile the numerical kernels now, so that the first job does not wait."""
    warm_up(all_methods=True)


@commands.command("setup-stan")
def set_up_stan() -> None:
    """Install CmdStan and compile the model, for the method bird-mcmc."""
    typer.echo(f"bird-mcmc is ready, with its model at {install_stan()}")
