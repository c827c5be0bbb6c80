global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rigstate
    static_configs:
      # The daemon's name under compose; beside a daemon run by systemd, it is 127.0.0.1:9755.
      - targets: ["rigstate:9755"]
