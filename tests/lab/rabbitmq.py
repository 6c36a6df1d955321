"""A private RabbitMQ broker on loopback, with an epmd of its own."""

from ironic_neutron_sync import lab as labs
from ironic_neutron_sync.lab import settings
from ironic_neutron_sync.lab.services import site
from tests.lab import programs

# The rabbitmq-server on PATH is a wrapper that runs the system's instance.
_SERVER = '/usr/lib/rabbitmq/bin/rabbitmq-server'
# One scheduler that does not spin, as the other services need the cores.
_FRUGAL = '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none'


class RabbitMq(labs.Component):
    def prepare(self, lab: labs.Lab) -> None:
        lab.progress('Starting RabbitMQ')
        self._define(lab.site)
        self._epmd.start()
        self.service.start()

    def ironic_options(self) -> settings.Options:
        return {'DEFAULT': {'transport_url': self.url}}

    neutron_options = ironic_options

    def _define(self, where: site.Site) -> None:
        server = programs.find(_SERVER, 'rabbitmq-server')
        port, epmd_port = where.port('rabbitmq'), where.port('epmd')
        self.url = f'rabbit://guest:guest@{site.HOST}:{port}/'
        state = where.directory('rabbitmq')
        (state / 'plugins').write_text('[].\n')
        (state / 'rabbitmq.conf').write_text(
            f'listeners.tcp.1 = {site.HOST}:{port}\n'
        )
        epmd = {'ERL_EPMD_ADDRESS': site.HOST, 'ERL_EPMD_PORT': str(epmd_port)}
        # Erlang would start one as a daemon, which outlives the lab.
        self._epmd = where.service(
            'epmd',
            programs.find('epmd', 'rabbitmq-server'),
            ready=lambda: site.listens(epmd_port),
            **epmd,
        )
        interface = site.HOST.replace('.', ',')
        self.service = where.service(
            'rabbitmq',
            server,
            ready=lambda: site.listens(port),
            HOME=str(state),
            ERL_FLAGS=f'-kernel inet_dist_use_interface {{{interface}}}',
            RABBITMQ_NODENAME='lab@localhost',
            RABBITMQ_DIST_PORT=str(where.port('rabbitmq-distribution')),
            RABBITMQ_CONF_ENV_FILE=str(state / 'absent'),
            RABBITMQ_ADVANCED_CONFIG_FILE=str(state / 'absent.config'),
            RABBITMQ_CONFIG_FILE=str(state / 'rabbitmq.conf'),
            RABBITMQ_ENABLED_PLUGINS_FILE=str(state / 'plugins'),
            RABBITMQ_MNESIA_BASE=str(state),
            RABBITMQ_LOG_BASE=str(state),
            RABBITMQ_LOGS='-',
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=_FRUGAL,
            **epmd,
        )
