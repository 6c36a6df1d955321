import importlib.metadata

project = 'ironic-neutron-sync'
release = importlib.metadata.version(project)
extensions = ['oslo_config.sphinxext', 'sphinx.ext.autodoc']
autodoc_member_order = 'bysource'
html_theme = 'alabaster'
html_show_copyright = False
