//! Outgoing HTTP and TLS: proxies, certificates, text, and secrets.
