"""Whole life cycles on a cluster while everything around them misbehaves.

``plan`` turns a seed into lives and outages. ``run`` plays them, with a
``driver`` for each node, amid ``outages``, ``flakiness`` and ``noise``, and
beside ``bystanders`` that have taken the links left by ``recabling``, and
whose links miscabled nodes name. What took place is kept as ``facts``, which
``verdict``, ``boots`` and ``links`` judge without a look at the plugin's code,
records or logs. ``leftovers`` is the last act.
"""
