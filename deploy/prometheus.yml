global:
  scrape_interval: 15s

scrape_configs:
  - job_name: guardrails-gt
    authorization:
      credentials_file: /run/secrets/api_key
    static_configs:
      - targets: ["guard:8000"]
