# Put this in /etc/prometheus with alerts.yml, the controller's ca.pem, and a token from
# `fleet token create prometheus > fleet.token`.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: fleet
    scheme: https
    authorization:
      credentials_file: fleet.token
    tls_config:
      ca_file: ca.pem
    static_configs:
      # The name in the controller's `url`, also when two controllers stand behind it.
      - targets: [controller.example.net]
