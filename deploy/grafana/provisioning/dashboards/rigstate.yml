apiVersion: 1
providers:
  - name: rigstate
    folder: rigstate
    type: file
    options: {path: /etc/grafana/dashboards}
