# Prometheus rules for ironic-neutron-sync, as ironic-prometheus-exporter shows
# it. The Grafana dashboard needs the first two groups.
groups:
  # A counter is not exported until it is 1, so increase() would miss the first
  # failure after each start of a conductor. The gauge is always there, with
  # the same labels, and supplies the 0.
  - name: ironic-neutron-sync-counters
    rules:
      - record: neutron_sync:outcomes:total
        labels: {outcome: passed}
        expr: ironic_neutron_sync_outcome_passed or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: degraded}
        expr: ironic_neutron_sync_outcome_degraded or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: bind_failed}
        expr: ironic_neutron_sync_outcome_bind_failed or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: port_failed}
        expr: ironic_neutron_sync_outcome_port_failed or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: timed_out}
        expr: ironic_neutron_sync_outcome_timed_out or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: neutron_unavailable}
        expr: ironic_neutron_sync_outcome_neutron_unavailable or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: not_authorized}
        expr: ironic_neutron_sync_outcome_not_authorized or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:outcomes:total
        labels: {outcome: interrupted}
        expr: ironic_neutron_sync_outcome_interrupted or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:wakeups:total
        labels: {trigger: start}
        expr: ironic_neutron_sync_woken_by_start or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:wakeups:total
        labels: {trigger: event}
        expr: ironic_neutron_sync_woken_by_event or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:wakeups:total
        labels: {trigger: poll}
        expr: ironic_neutron_sync_woken_by_poll or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:boots:total
        labels: {outcome: booted}
        expr: ironic_neutron_sync_boots_booted or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:boots:total
        labels: {outcome: repeated}
        expr: ironic_neutron_sync_boots_repeated or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:boots:total
        labels: {outcome: lost}
        expr: ironic_neutron_sync_boots_lost or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:boots:total
        labels: {outcome: unseen}
        expr: ironic_neutron_sync_boots_unseen or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:bind_retries:total
        expr: ironic_neutron_sync_bind_retries or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:errors:total
        labels: {source: neutron}
        expr: ironic_neutron_sync_neutron_errors or 0 * ironic_neutron_sync_waits_in_progress
      - record: neutron_sync:errors:total
        labels: {source: ovn}
        expr: ironic_neutron_sync_ovn_errors or 0 * ironic_neutron_sync_waits_in_progress

  # The exporter puts a timer's phase or proof into its name, and has a sum in
  # milliseconds and a count, but no buckets.
  - name: ironic-neutron-sync-timers
    rules:
      - record: neutron_sync:phase_seconds:total
        expr: |
          label_replace(
            label_replace(
              {__name__=~"ironic_neutron_sync_(hold|bind|active|power_on|script|agent)_time_[a-z]+_time"},
              "timer", "$1", "__name__", ".+_sync_(.+?)_time_.+"),
            "phase", "$1", "__name__", ".+?_time_([a-z]+)_.+") / 1000
      - record: neutron_sync:phase_samples:total
        expr: |
          label_replace(
            label_replace(
              {__name__=~"ironic_neutron_sync_(hold|bind|active|power_on|script|agent)_time_[a-z]+_call_count"},
              "timer", "$1", "__name__", ".+_sync_(.+?)_time_.+"),
            "phase", "$1", "__name__", ".+?_time_([a-z]+)_.+")
      - record: neutron_sync:proof_seconds:total
        expr: |
          label_replace(
            {__name__=~"ironic_neutron_sync_proof_time_[a-z]+_time"},
            "proof", "$1", "__name__", ".+?_time_([a-z]+)_.+") / 1000
      - record: neutron_sync:proof_samples:total
        expr: |
          label_replace(
            {__name__=~"ironic_neutron_sync_proof_time_[a-z]+_call_count"},
            "proof", "$1", "__name__", ".+?_time_([a-z]+)_.+")

  # No window is under three times the default of [sensor_data]interval.
  - name: ironic-neutron-sync-alerts
    rules:
      - alert: NeutronSyncHoldsFailing
        expr: |
          sum(increase(neutron_sync:outcomes:total{outcome!~"passed|degraded|interrupted"}[1h])) >= 3
          and
          sum(increase(neutron_sync:outcomes:total{outcome!~"passed|degraded|interrupted"}[1h]))
            > 0.1 * sum(increase(neutron_sync:outcomes:total[1h]))
        labels: {severity: critical}
        annotations:
          summary: Over a tenth of the nodes were not wired in the last hour.
          description: >-
            {{ $value | printf "%.0f" }} holds failed. Run
            "ironic-neutron-sync report" to find the switch or the cause, and
            "ironic-neutron-sync explain NODE" for one node.

      - alert: NeutronSyncNotAuthorized
        expr: sum by (hostname) (increase(neutron_sync:outcomes:total{outcome="not_authorized"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Neutron refuses the credentials of {{ $labels.hostname }}.
          description: >-
            Run "ironic-neutron-sync check" on that conductor, and look at
            [neutron] in its ironic.conf.

      - alert: NeutronSyncNeutronUnavailable
        expr: sum by (hostname) (increase(neutron_sync:outcomes:total{outcome="neutron_unavailable"}[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A hold on {{ $labels.hostname }} ran out of time with no answer from Neutron.
          description: >-
            Restore Neutron's API, or that conductor's route to it. Then run
            "ironic-neutron-sync audit" for ports that were left behind.

      - alert: NeutronSyncReadsFailing
        expr: sum by (hostname, source) (increase(neutron_sync:errors:total[30m])) >= 20
        labels: {severity: warning}
        annotations:
          summary: Conductor {{ $labels.hostname }} often cannot read {{ $labels.source }}.
          description: >-
            {{ $value | printf "%.0f" }} reads failed in 30 minutes. Nodes wait
            meanwhile, up to their timeout. The conductor's log has the reason.

      - alert: NeutronSyncBindsRetried
        expr: |
          sum(increase(neutron_sync:bind_retries:total[1h])) >= 5
          and
          sum(increase(neutron_sync:bind_retries:total[1h]))
            > 0.1 * sum(increase(neutron_sync:outcomes:total[1h]))
        labels: {severity: warning}
        annotations:
          summary: Binds often have to be repeated.
          description: >-
            {{ $value | printf "%.0f" }} were repeated in an hour. Run
            "ironic-neutron-sync report" to find the switch.

      - alert: NeutronSyncDegradedBoots
        expr: sum(increase(neutron_sync:outcomes:total{outcome="degraded"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A node booted without one of its boot ports.
          description: >-
            The port was late or had failed. Run "ironic-neutron-sync report"
            to find the switch.

      - alert: NeutronSyncBootsLost
        expr: sum by (hostname) (increase(neutron_sync:boots:total{outcome="lost"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A node of {{ $labels.hostname }} was powered on, and never seen to boot.
          description: >-
            Run "ironic-neutron-sync status --failed" for the nodes, and
            "ironic-neutron-sync explain NODE" for the link and how far the
            boot got.

      - alert: NeutronSyncBootsRepeated
        expr: |
          sum(increase(neutron_sync:boots:total{outcome="repeated"}[1h])) >= 3
          and
          sum(increase(neutron_sync:boots:total{outcome="repeated"}[1h]))
            > 0.1 * sum(increase(neutron_sync:boots:total[1h]))
        labels: {severity: warning}
        annotations:
          summary: Boots often have to be repeated.
          description: >-
            {{ $value | printf "%.0f" }} were repeated in an hour. DHCP may be
            late, or boot_timeout too short. Compare it with the times in
            "ironic-neutron-sync report --by sign".

      - alert: NeutronSyncHoldsSlow
        expr: |
          sum by (phase) (increase(neutron_sync:phase_seconds:total{timer="hold"}[1h]))
            / (sum by (phase) (increase(neutron_sync:phase_samples:total{timer="hold"}[1h])) >= 3)
            > 120
        labels: {severity: warning}
        annotations:
          summary: Wiring for the {{ $labels.phase }} phase is slow.
          description: >-
            It took {{ $value | printf "%.0f" }} s on average in the last hour.
            Run "ironic-neutron-sync report" to find the switch.

      - alert: NeutronSyncWaitsStuck
        expr: |
          max by (hostname) (ironic_neutron_sync_waits_in_progress) > 0
          unless
          sum by (hostname) (increase(neutron_sync:outcomes:total[30m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Nodes wait on {{ $labels.hostname }}, and no hold ends.
          description: >-
            Run "ironic-neutron-sync status" for the nodes and their deadlines.

      # Events are optional, so this is only for a conductor that has had some.
      - alert: NeutronSyncNoEvents
        expr: |
          sum by (hostname) (increase(neutron_sync:wakeups:total{trigger="poll"}[6h])) >= 5
          and
          sum by (hostname) (max_over_time(neutron_sync:wakeups:total{trigger="event"}[7d])) > 0
          unless
          sum by (hostname) (increase(neutron_sync:wakeups:total{trigger="event"}[6h])) > 0
        labels: {severity: info}
        annotations:
          summary: Neutron's events no longer reach {{ $labels.hostname }}.
          description: >-
            That is safe but slower. Run "ironic-neutron-sync check" with
            Neutron's files, to try its notifier.

      # The exporter goes on serving the last file of a conductor that has died.
      - alert: NeutronSyncMetricsStale
        expr: |
          time() - max by (hostname) (conductor_service_last_payload_timestamp_seconds) > 1800
          and on (hostname) ironic_neutron_sync_waits_in_progress
        labels: {severity: warning}
        annotations:
          summary: Conductor {{ $labels.hostname }} has sent no metrics for 30 minutes.
          description: >-
            The other alerts cannot see it. If it was retired, delete its file
            from the exporter's directory.

      - alert: NeutronSyncMetricsMissing
        expr: absent(ironic_neutron_sync_waits_in_progress)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No conductor exports the metrics of ironic-neutron-sync.
          description: >-
            Check the scrape, and in ironic.conf [metrics]backend,
            [sensor_data]send_sensor_data and enabled_network_interfaces.
