# promtool test rules alerts.test.yml
# Each alert is held to one history in which it fires and one, close to it, in which it does not.
rule_files: [alerts.yml]
tests:
  - name: FleetControllerDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="fleet"}', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetControllerDown", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetControllerDown stays quiet
    interval: 1m
    input_series:
      - {series: 'up{job="fleet"}', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetControllerDown", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetHealingHalted fires
    interval: 1m
    input_series:
      - {series: 'fleet_healing_halted', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetHealingHalted", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetHealingHalted stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_healing_halted', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetHealingHalted", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetGatewaySilent fires
    interval: 1m
    input_series:
      - {series: 'fleet_gateways_silent', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetGatewaySilent", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetGatewaySilent stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_gateways_silent', values: 0x30 1x5 0x55}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetGatewaySilent", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetComputerOffline fires
    interval: 1m
    input_series:
      - {series: 'fleet_machines{kind="computer",link="down"}', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetComputerOffline", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetComputerOffline stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_machines{kind="computer",link="down"}', values: 0x30 1x10 0x50}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetComputerOffline", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetFrozen fires
    interval: 1m
    input_series:
      - {series: 'fleet_frozen', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetFrozen", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetFrozen stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_frozen', values: 1x30 0x60}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetFrozen", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetRolloutHalted fires
    interval: 1m
    input_series:
      - {series: 'fleet_rollout_state{state="halted"}', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetRolloutHalted", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetRolloutHalted stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_rollout_state{state="halted"}', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetRolloutHalted", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetPromotionHalted fires
    interval: 1m
    input_series:
      - {series: 'fleet_promotion{state="halted"}', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetPromotionHalted", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetPromotionHalted stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_promotion{state="halted"}', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetPromotionHalted", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetReleaseExpiring fires
    interval: 1m
    input_series:
      - {series: 'fleet_release_expiry_timestamp_seconds', values: 1000000x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetReleaseExpiring", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetReleaseExpiring stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_release_expiry_timestamp_seconds', values: 2000000x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetReleaseExpiring", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetBackupStale fires
    interval: 1m
    input_series:
      - {series: 'fleet_backup_last_success_timestamp_seconds', values: 0x90}
      - {series: 'fleet_backup_interval_seconds', values: 600x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetBackupStale", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetBackupStale stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_backup_last_success_timestamp_seconds', values: 0+60x90}
      - {series: 'fleet_backup_interval_seconds', values: 600x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetBackupStale", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetCloudBudgetLow fires
    interval: 1m
    input_series:
      - {series: 'fleet_cloud_budget_requests{project="main"}', values: 100x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetCloudBudgetLow", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetCloudBudgetLow stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_cloud_budget_requests{project="main"}', values: 3000x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetCloudBudgetLow", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetCloudQuotaReached fires
    interval: 1m
    input_series:
      - {series: 'fleet_cloud_requests_total{outcome="over_quota"}', values: 0x70 1x20}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetCloudQuotaReached", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetCloudQuotaReached stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_cloud_requests_total{outcome="over_quota"}', values: 3x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetCloudQuotaReached", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetCloudUnreachable fires
    interval: 1m
    input_series:
      - {series: 'fleet_cloud_requests_total{outcome="answered"}', values: 0+1x90}
      - {series: 'fleet_cloud_requests_total{outcome="unanswered"}', values: 0+10x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetCloudUnreachable", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetCloudUnreachable stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_cloud_requests_total{outcome="answered"}', values: 0+10x90}
      - {series: 'fleet_cloud_requests_total{outcome="unanswered"}', values: 0+1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetCloudUnreachable", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetSnapshotQuotaLow fires
    interval: 1m
    input_series:
      - {series: 'fleet_snapshot_room', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetSnapshotQuotaLow", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetSnapshotQuotaLow stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_snapshot_room', values: 5x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetSnapshotQuotaLow", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetStrayResources fires
    interval: 1m
    input_series:
      - {series: 'fleet_stray_resources', values: 2x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetStrayResources", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetStrayResources stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_stray_resources', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetStrayResources", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetOperationsFailing fires
    interval: 1m
    input_series:
      - {series: 'fleet_operations{kind="employee.hire",state="failed"}', values: _x70 3x20}
      - {series: 'fleet_frozen', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetOperationsFailing", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetOperationsFailing stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_operations{kind="employee.hire",state="failed"}', values: 5x90}
      - {series: 'fleet_frozen', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetOperationsFailing", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetSessionsFailing fires
    interval: 1m
    input_series:
      - {series: 'fleet_sessions_ended_total{outcome="failed"}', values: 0+5x90}
      - {series: 'fleet_sessions_ended_total{outcome="completed"}', values: 0+5x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetSessionsFailing", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetSessionsFailing stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_sessions_ended_total{outcome="failed"}', values: 0+1x90}
      - {series: 'fleet_sessions_ended_total{outcome="completed"}', values: 0+10x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetSessionsFailing", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetModelKeyProblem fires
    interval: 1m
    input_series:
      - {series: 'fleet_model_key_problems', values: 1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetModelKeyProblem", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetModelKeyProblem stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_model_key_problems', values: 0x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetModelKeyProblem", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetWebhookBehind fires
    interval: 1m
    input_series:
      - {series: 'fleet_webhook_events_waiting', values: 1+1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetWebhookBehind", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetWebhookBehind stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_webhook_events_waiting', values: 100-1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetWebhookBehind", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetChoreFailing fires
    interval: 1m
    input_series:
      - {series: 'fleet_chore_failures_total{chore="sweep"}', values: 0+1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetChoreFailing", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetChoreFailing stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_chore_failures_total{chore="sweep"}', values: 0x70 1x20}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetChoreFailing", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []

  - name: FleetReportsDropped fires
    interval: 1m
    input_series:
      - {series: 'fleet_reports_dropped_total', values: 0+1x90}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetReportsDropped", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 1}]
  - name: FleetReportsDropped stays quiet
    interval: 1m
    input_series:
      - {series: 'fleet_reports_dropped_total', values: 0x70 1x20}
    promql_expr_test:
      - expr: count(last_over_time(ALERTS{alertname="FleetReportsDropped", alertstate="firing"}[90m]))
        eval_time: 90m
        exp_samples: []
