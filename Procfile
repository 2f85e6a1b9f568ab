worker: exec takeback worker
gateway: exec takeback gateway
dashboard: exec takeback dashboard
