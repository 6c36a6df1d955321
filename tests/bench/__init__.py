"""The benchmark: stock Ironic and this plugin, on the lab, in one run.

``suite`` lists the measures. Each is a module whose docstring is its method,
with ``measure(run)``, which returns raw samples as JSON values, and
``rows(samples)``, which judges them and measures nothing.
"""
