"""Spares these tests work in Ironic's libraries whose result is known.

Together it took about two fifths of their time. Ironic's own logic and the
plugin are left alone, and the functional tests run without any of this.
"""

import functools

from ironic.db.sqlalchemy import api
from ironic.db.sqlalchemy import models
import jinja2
import os_service_types
import sqlalchemy
from sqlalchemy import orm

#: For the database's URL. It keeps connections, where oslo.db would open the
#: file and parse the schema for each transaction.
POOLED = 'plugin=pooled'

_NEVER_SET = {'tags': models.NodeTag, 'traits': models.NodeTrait}


class Pooled(sqlalchemy.engine.CreateEnginePlugin):
    def __init__(self, url, kwargs):
        super().__init__(url, kwargs)
        kwargs.update(poolclass=sqlalchemy.pool.QueuePool, max_overflow=-1)

    def update_url(self, url):
        return url


def install(patch):
    """Call it before the database is first used."""
    sqlalchemy.dialects.plugins.register('pooled', __name__, 'Pooled')
    _load_no_tags_or_traits(patch)
    _compile_templates_once(patch)
    # openstacksdk has a table deep-copied for each option that it looks up.
    types = os_service_types.ServiceTypes
    aliases = functools.cache(types().get_all_types)
    patch.setattr(types, 'get_all_types', lambda _, name: [*aliases(name)])


def _load_no_tags_or_traits(patch):
    """They cost two more queries whenever a node or a port is read."""

    @functools.cache
    def option(model, name):
        unused = model is models.Node and name in _NEVER_SET
        return (orm.noload if unused else orm.selectinload)(
            getattr(model, name)
        )

    patch.setattr(api, 'selectinload', lambda x: option(x.class_, x.key))
    for name, model in _NEVER_SET.items():
        relationship = sqlalchemy.inspect(models.Node).get_property(name)
        relationship.strategy_key = (('lazy', 'noload'),)
        sqlalchemy.event.listen(model, 'before_insert', _refuse)


def _refuse(*_):
    raise AssertionError(f'{__name__} would hide this tag or trait')


def _compile_templates_once(patch):
    """Ironic makes a new environment for each boot file that it writes."""
    compile_anew, known = jinja2.Environment.compile, {}

    def compile_once(environment, *args, **kwargs):
        key = (*args, *kwargs.items())
        if key not in known:
            known[key] = compile_anew(environment, *args, **kwargs)
        return known[key]

    patch.setattr(jinja2.Environment, 'compile', compile_once)
