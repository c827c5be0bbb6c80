groups:
  - name: rigstate-warnings
    rules:
      # The counter catches a warning that began and ended between two scrapes.
      - alert: RigStuckPipeOrPitGain
        expr: |
          rigstate_warning_active{kind=~"stuck_pipe|pit_gain"} == 1
          or increase(rigstate_warnings_total{kind=~"stuck_pipe|pit_gain"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }} has a warning of {{ $labels.kind }}"

      - alert: RigHoleTrouble
        expr: |
          rigstate_warning_active{kind!~"stuck_pipe|pit_gain"} == 1
          or increase(rigstate_warnings_total{kind!~"stuck_pipe|pit_gain"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} has a warning of {{ $labels.kind }}"

  - name: rigstate-rigs
    rules:
      - alert: RigFeedStale
        expr: rigstate_feed_age_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} has sent no frame for over 5 minutes"

      - alert: RigConnectionLong
        expr: rigstate_activity_duration_seconds > 1200 and on (instance, rig) rigstate_activity{activity="connection"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }} has been making a connection for over 20 minutes"

      # A sensor that the rig has not had within the past day is not dead, and nor is one on a silent rig.
      - alert: RigSensorDead
        expr: |
          (
            rigstate_sensor_stuck == 1
            or (rigstate_sensor_missing == 1 and min_over_time(rigstate_sensor_missing[1d]) == 0)
          )
          and on (instance, rig) rigstate_feed_age_seconds <= 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} on {{ $labels.rig }} is missing or stuck"

  - name: rigstate-daemon
    rules:
      - alert: RigstateDown
        expr: up{job="rigstate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The daemon at {{ $labels.instance }} cannot be scraped"

      - alert: RigstateArchiveFailing
        expr: rigstate_storage_failing == 1 or increase(rigstate_storage_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.part }} of {{ $labels.instance }} is failing; see its log and its disk"

      - alert: RigstateRejectingFrames
        expr: rate(rigstate_frames_rejected_total{reason!="repeated"}[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps rejecting frames as {{ $labels.reason }}; its log names a rig"

      - alert: RigstateModelReloadFailed
        expr: increase(rigstate_model_reloads_total{result="failure"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load its new model, and would not start with it"
