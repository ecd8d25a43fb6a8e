"""OpenEnv servers for ScienceWorld and WebShop: see docs/scienceworld.md and docs/webshop.md."""
