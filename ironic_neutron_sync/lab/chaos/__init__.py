"""Many deploys on a cluster while everything around them misbehaves.

``plan`` turns a seed into rounds, ``run`` plays them with ``outages`` and
``noise``, and ``verdict`` judges without a look at the plugin's logs.
"""
