# Each alert has a section of the same name in docs/runbook.md.
groups:
  - name: fleet
    rules:
      - alert: FleetControllerDown
        expr: absent(up{job="fleet"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No controller answers.
          runbook: docs/runbook.md#fleetcontrollerdown

      - alert: FleetHealingHalted
        expr: fleet_healing_halted == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Many gateways fell silent together, so none is being replaced.
          runbook: docs/runbook.md#fleethealinghalted

      - alert: FleetGatewaySilent
        expr: fleet_gateways_silent > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: A customer's gateway is silent, and healing has not mended it.
          runbook: docs/runbook.md#fleetgatewaysilent

      - alert: FleetComputerOffline
        expr: fleet_machines{kind="computer", link="down"} > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: A computer has been without its link for half an hour.
          runbook: docs/runbook.md#fleetcomputeroffline

      - alert: FleetFrozen
        expr: fleet_frozen == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Automation has been frozen for an hour.
          runbook: docs/runbook.md#fleetfrozen

      - alert: FleetRolloutHalted
        expr: fleet_rollout_state{state="halted"} == 1
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: A release's rollout has halted.
          runbook: docs/runbook.md#fleetrollouthalted

      - alert: FleetPromotionHalted
        expr: fleet_promotion{state="halted"} == 1
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: An image's promotion has halted.
          runbook: docs/runbook.md#fleetpromotionhalted

      - alert: FleetReleaseExpiring
        expr: fleet_release_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: The current release expires within two weeks.
          runbook: docs/runbook.md#fleetreleaseexpiring

      - alert: FleetBackupStale
        expr: >-
          time() - fleet_backup_last_success_timestamp_seconds > 2 * fleet_backup_interval_seconds
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Two scheduled backups in a row are missing.
          runbook: docs/runbook.md#fleetbackupstale

      - alert: FleetCloudBudgetLow
        expr: fleet_cloud_budget_requests < 400
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A Hetzner project has few API requests left.
          runbook: docs/runbook.md#fleetcloudbudgetlow

      - alert: FleetCloudQuotaReached
        expr: increase(fleet_cloud_requests_total{outcome="over_quota"}[30m]) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Hetzner refused something for a quota.
          runbook: docs/runbook.md#fleetcloudquotareached

      - alert: FleetCloudUnreachable
        expr: >-
          sum(rate(fleet_cloud_requests_total{outcome!="answered"}[15m])) /
          sum(rate(fleet_cloud_requests_total[15m])) > 0.5
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Most requests to Hetzner fail.
          runbook: docs/runbook.md#fleetcloudunreachable

      - alert: FleetSnapshotQuotaLow
        expr: fleet_snapshot_room < 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: No snapshot is left for moves.
          runbook: docs/runbook.md#fleetsnapshotquotalow

      - alert: FleetStrayResources
        expr: fleet_stray_resources > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Hetzner holds resources with this fleet's label that it has no record of.
          runbook: docs/runbook.md#fleetstrayresources

      - alert: FleetOperationsFailing
        expr: >-
          sum(fleet_operations{state="failed"}) - (sum(fleet_operations{state="failed"} offset 1h)
          or 0 * sum(fleet_frozen offset 1h)) >= 3
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: Three or more hires, moves or other operations failed within an hour.
          runbook: docs/runbook.md#fleetoperationsfailing

      - alert: FleetSessionsFailing
        expr: >-
          sum(increase(fleet_sessions_ended_total{outcome=~"failed|provider_outage"}[30m])) >
          clamp_min(0.25 * sum(increase(fleet_sessions_ended_total[30m])), 5)
        for: 10m
        labels: {severity: page}
        annotations:
          summary: More than a quarter of work sessions fail.
          runbook: docs/runbook.md#fleetsessionsfailing

      - alert: FleetModelKeyProblem
        expr: fleet_model_key_problems > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: An employee has no working model key.
          runbook: docs/runbook.md#fleetmodelkeyproblem

      - alert: FleetWebhookBehind
        expr: fleet_webhook_events_waiting > 0 and deriv(fleet_webhook_events_waiting[15m]) >= 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: A workspace has not been taking its events.
          runbook: docs/runbook.md#fleetwebhookbehind

      - alert: FleetChoreFailing
        expr: increase(fleet_chore_failures_total[30m]) >= 3
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Some periodic work of the controller keeps failing.
          runbook: docs/runbook.md#fleetchorefailing

      - alert: FleetReportsDropped
        expr: increase(fleet_reports_dropped_total[1h]) > 10
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: The controller is dropping machines' reports.
          runbook: docs/runbook.md#fleetreportsdropped
