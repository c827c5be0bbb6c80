# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: stuck pipe is critical for as long as its warning is active
    interval: 1m
    input_series:
      - {series: 'rigstate_warning_active{rig="A", kind="stuck_pipe"}', values: 0x4 1x20 0x10}
      - {series: 'rigstate_warnings_total{rig="A", kind="stuck_pipe"}', values: 0x4 1x31}
    alert_rule_test:
      - {eval_time: 4m, alertname: RigStuckPipeOrPitGain}
      - eval_time: 20m
        alertname: RigStuckPipeOrPitGain
        exp_alerts:
          - exp_labels: {severity: critical, rig: A, kind: stuck_pipe}
            exp_annotations: {summary: A has a warning of stuck_pipe}
      - {eval_time: 20m, alertname: RigHoleTrouble}
      - {eval_time: 30m, alertname: RigStuckPipeOrPitGain}

  - name: a warning between two scrapes still fires
    interval: 1m
    input_series:
      - {series: 'rigstate_warning_active{rig="A", kind="overpull"}', values: 0x20}
      - {series: 'rigstate_warnings_total{rig="A", kind="overpull"}', values: 3x4 4x15}
    alert_rule_test:
      - eval_time: 6m
        alertname: RigHoleTrouble
        exp_alerts:
          - exp_labels: {severity: warning, rig: A, kind: overpull}
            exp_annotations: {summary: A has a warning of overpull}
      - {eval_time: 15m, alertname: RigHoleTrouble}

  - name: a feed is stale after five minutes
    interval: 1m
    input_series:
      - {series: 'rigstate_feed_age_seconds{rig="A"}', values: 0+60x10}
      - {series: 'rigstate_feed_age_seconds{rig="B"}', values: 3x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: RigFeedStale}
      - eval_time: 6m
        alertname: RigFeedStale
        exp_alerts:
          - exp_labels: {severity: warning, rig: A}
            exp_annotations: {summary: A has sent no frame for over 5 minutes}

  - name: only a connection is too long after twenty minutes
    interval: 1m
    input_series:
      - {series: 'rigstate_activity_duration_seconds{rig="A"}', values: 0+60x30}
      - {series: 'rigstate_activity_duration_seconds{rig="B"}', values: 0+60x30}
      - {series: 'rigstate_activity{rig="A", activity="connection"}', values: 1x30}
      - {series: 'rigstate_activity{rig="B", activity="connection"}', values: 0x30}
      - {series: 'rigstate_activity{rig="B", activity="drilling"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: RigConnectionLong}
      - eval_time: 21m
        alertname: RigConnectionLong
        exp_alerts:
          - exp_labels: {severity: warning, rig: A}
            exp_annotations: {summary: A has been making a connection for over 20 minutes}

  - name: a sensor that stops or sticks is dead, but not one never fitted, nor one on a silent rig
    interval: 1m
    input_series:
      - {series: 'rigstate_feed_age_seconds{rig="A"}', values: 3x30}
      - {series: 'rigstate_sensor_missing{rig="A", channel="torque_knm"}', values: 0x4 1x25}
      - {series: 'rigstate_sensor_stuck{rig="A", channel="hookload_kn"}', values: 0x4 1x25}
      - {series: 'rigstate_sensor_missing{rig="A", channel="flow_in_lpm"}', values: 1x30}
      - {series: 'rigstate_feed_age_seconds{rig="B"}', values: 900x30}
      - {series: 'rigstate_sensor_stuck{rig="B", channel="hookload_kn"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 12m, alertname: RigSensorDead}
      - eval_time: 20m
        alertname: RigSensorDead
        exp_alerts:
          - exp_labels: {severity: warning, rig: A, channel: torque_knm}
            exp_annotations: {summary: torque_knm on A is missing or stuck}
          - exp_labels: {severity: warning, rig: A, channel: hookload_kn}
            exp_annotations: {summary: hookload_kn on A is missing or stuck}

  - name: a lasting failure of storage fires until it ends, and a single one for ten minutes
    interval: 1m
    input_series:
      - {series: 'rigstate_storage_failing{instance="d", part="journal"}', values: 0x4 1x5 0x20}
      - {series: 'rigstate_storage_errors_total{instance="d", part="checkpoint"}', values: 0x4 1x25}
    alert_rule_test:
      - {eval_time: 3m, alertname: RigstateArchiveFailing}
      - eval_time: 7m
        alertname: RigstateArchiveFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: d, part: journal}
            exp_annotations: {summary: The journal of d is failing; see its log and its disk}
          - exp_labels: {severity: critical, instance: d, part: checkpoint}
            exp_annotations: {summary: The checkpoint of d is failing; see its log and its disk}
      - {eval_time: 20m, alertname: RigstateArchiveFailing}

  - name: the daemon's own troubles
    interval: 1m
    input_series:
      - {series: 'up{job="rigstate", instance="d"}', values: 1x14 0x10}
      - {series: 'rigstate_frames_rejected_total{instance="d", reason="future"}', values: 0+12x25}
      - {series: 'rigstate_frames_rejected_total{instance="d", reason="late"}', values: 0+1x25}
      - {series: 'rigstate_model_reloads_total{instance="d", result="failure"}', values: 0x14 1x10}
    alert_rule_test:
      - {eval_time: 16m, alertname: RigstateDown}
      - eval_time: 20m
        alertname: RigstateDown
        exp_alerts:
          - exp_labels: {severity: critical, job: rigstate, instance: d}
            exp_annotations: {summary: The daemon at d cannot be scraped}
      - eval_time: 20m
        alertname: RigstateRejectingFrames
        exp_alerts:
          - exp_labels: {severity: warning, instance: d, reason: future}
            exp_annotations: {summary: d keeps rejecting frames as future; its log names a rig}
      - eval_time: 20m
        alertname: RigstateModelReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: d, result: failure}
            exp_annotations: {summary: "d could not load its new model, and would not start with it"}
