name: shop
space: SALES
settings: {time_zone: Europe/Madrid, memory_limit: 2GB, max_threads: "${THREADS}", mask_key: "${MASK_KEY}"}
spaces:
  FINANCE: {description: What the controllers read}
environments:
  prod:
    protected: true
    settings: {memory_limit: 8GB}
    connections: {ERP: {url: "${PROD_URL}", max_connections: 8}}
    overrides:
      RF: {threads: {source: 8}}
      SALES.TC: {schedule: {every: 15m}}
connections:
  ERP: {type: postgres, url: "${ERP_URL}"}
  SHOP: {type: sqlite, path: data/shop.db}
  HOOK: {type: http, url: "${HOOK_URL}", headers: {Authorization: "Bearer ${TOKEN}"}}
tables:
  CUSTOMER: {history: true, storage: memory, keep_deleted: 30d}
  WORK:
    open: true
    key: [po]
    columns: [{name: po, type: varchar}, {name: ordered, type: "decimal(13,3)"}]
replication_flows:
  RF:
    source: {connection: erp, container: public}
    delta: {interval: 0s, method: log}
    threads: {source: 4, target: 2}
    allow_empty: true
    exclude_objects: [sales_tmp*]
    objects:
      - orders
      - sales_*
      - {name: customers, target: CUSTOMER, load_type: initial_only, allow_empty: false, filter: "country in ('DE')"}
      - name: payments
        target: finance.PAYMENTS
        columns:
          - id
          - {name: amount, source_column: net_amount, type: "decimal(18,2)"}
          - {name: iban, mask: hash}
          - {name: client, constant: 010}
          - {name: loaded_on, expression: current_date}
transformation_flows:
  TF:
    target: STATUS
    parameters: {COMPANY: 0100, RATE: 1.10, FLAG: no, DAY: }
    batch: {column: po, size: 1_000}
    sql: |
      select po
      from orders
    checks: [{assert: po is not null, action: reject}]
views:
  V:
    sql: select 2026 as year
    persist: true
    partitions: {column: year, ranges: [{to: 2025, locked: true}]}
procedures:
  SP: {parameters: {DAY: ""}, outputs: [closed], sql: select 1 as closed}
task_chains:
  TC:
    schedule: {cron: "0 6 * * *", start: 2026-01-01}
    alerts: {connection: HOOK, stale_after: 1d, subject: "{{name}} is {{ status }}"}
    parameters: {YEAR: 2026}
    outputs: {closed: {output: SP.closed}}
    tasks:
      - {run: sp, parameters: {day: {parameter: YEAR}}, retry: 3, timeout: 1h}
      - {run: +TF, after_any: sp}
      - {purge_deleted: orders}
      - {delete_rows: {table: WORK, filter: po is null}}
      - api:
          connection: HOOK
          body: {closed: "{{tasks.SP.outputs.closed}}", client: 010, count: 2, all: [true, null]}
        after: [SP]
