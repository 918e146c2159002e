global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8080
    asDefault: true
    http:
      # A request that is too large to ask about must not look like an outage.
      maxHeaderBytes: 28000
  # forwardAuth can neither time out soon nor fail open, so it asks through
  # this entry point, which can. Keep it on loopback.
  botbudget:
    address: 127.0.0.1:8182
    # Otherwise each request is logged and counted twice.
    observability: {accessLogs: false, metrics: false}
    forwardedHeaders:
      trustedIPs: [127.0.0.1]
      notAppendXForwardedFor: true

providers:
  file:
    filename: dynamic.yml
