"""OpenEnv servers for ScienceWorld and WebShop: see servers/README.md."""
