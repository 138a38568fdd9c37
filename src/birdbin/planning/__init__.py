"""Power analysis: formulas, the solver, pilots and presets."""
