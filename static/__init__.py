"""CSS and ES modules, served without a build step."""

from birdbin.static.assets import PLOTLY_SCRIPT, read_assets

__all__ = ["PLOTLY_SCRIPT", "read_assets"]
