web: exec takeback api --locked-without-key --host "${HOST:-127.0.0.1}" --port "${PORT:-8780}"
worker: exec takeback worker
gateway: exec takeback gateway
dashboard: exec takeback dashboard
