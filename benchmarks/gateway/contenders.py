"""The gateway and its peers, each set up to admit one name.

The peers keep no logs. They intercept in the usual way, with an nftables redirect.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.gateway_proxy.namespaces import ADA, BOB, RESOLVER, SITE

NAME = "example.com"


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Path], list[str]]  # Returns the command.
    ports: dict[int, int]  # The ports that it handles, and where it listens for each.


def write_policy(folder: Path, sites: list[str]) -> None:
    policy = {"clients": {ADA: sites, BOB: sites}, "public_ranges": ["203.0.113.0/24"]}
    (folder / "policy.json").write_text(json.dumps(policy))


def _ours(folder: Path) -> list[str]:
    write_policy(folder, [NAME])
    options = f"--interface inside --resolver {RESOLVER} --policy {folder}/policy.json"
    return [sys.executable, "-m", "gateway_proxy", *options.split(), "--state", str(folder)]


def _squid(folder: Path) -> list[str]:
    authority = trustme.CA()
    pem = folder / "ca.pem"
    pem.write_bytes(authority.private_key_pem.bytes() + authority.cert_pem.bytes())
    (folder / "squid.conf").write_text(f"""
        http_port 127.0.0.1:3127
        http_port 0.0.0.0:3128 intercept
        https_port 0.0.0.0:3129 intercept ssl-bump generate-host-certificates=off cert={pem}
        acl listed ssl::server_name {NAME}
        acl listed_host dstdomain -n {NAME}
        acl hello at_step SslBump1
        ssl_bump peek hello
        ssl_bump splice listed
        ssl_bump terminate all
        http_access allow CONNECT
        http_access allow listed_host
        http_access deny all
        dns_nameservers {RESOLVER}
        cache deny all
        cache_mem 0
        access_log none
        cache_log /dev/null
        pid_filename none
        pinger_enable off
        sslproxy_session_cache_size 0
        visible_hostname squid
        max_filedescriptors 16384
        read_ahead_gap 256 KB
        shutdown_lifetime 0 seconds
    """)
    return ["squid", "-N", "-n", folder.name.replace("_", ""), "-f", f"{folder}/squid.conf"]


def _haproxy(folder: Path) -> list[str]:
    (folder / "haproxy.cfg").write_text(f"""
        global
            nbthread 1
            maxconn 6000
            tune.pipesize 1048576
        resolvers outside
            nameserver first {RESOLVER}:53
            hold valid 300s
        listen tls
            bind :443 defer-accept
            mode tcp
            option splice-auto
            option tcp-smart-connect
            timeout connect 5s
            timeout client 1h
            timeout server 1h
            tcp-request inspect-delay 5s
            tcp-request content accept if {{ req.ssl_sni -i {NAME} }}
            tcp-request content reject
            server site {NAME}:443 resolvers outside resolve-prefer ipv4 init-addr {SITE}
""")
    return ["haproxy", "-db", "-f", f"{folder}/haproxy.cfg"]


def nginx_command(folder: Path, name: str, settings: str) -> list[str]:
    (folder / f"{name}.conf").write_text(f"""
        load_module /usr/lib/nginx/modules/ngx_stream_module.so;
        daemon off; master_process off; pid {folder}/{name}.pid;
        events {{ worker_connections 16000; multi_accept on; }}
        {settings}
    """)
    return ["nginx", "-e", "stderr", "-c", f"{folder}/{name}.conf"]


def _nginx(folder: Path) -> list[str]:
    settings = f"""stream {{
        resolver {RESOLVER} ipv6=off;
        map $ssl_preread_server_name $site {{ {NAME} {NAME}:443; }}
        proxy_buffer_size 256k;
        server {{ listen 443 backlog=4096; ssl_preread on; proxy_pass $site; }}
    }}"""
    return nginx_command(folder, "relay", settings)


def dnsmasq_command(*options: str) -> list[str]:
    alone = ["--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--pid-file=", "--user=root"]
    return ["dnsmasq", "--keep-in-foreground", "--log-facility=-", *alone, *options]


def _dnsmasq(folder: Path) -> list[str]:
    return dnsmasq_command(
        "--interface=inside", "--bind-interfaces", f"--server=/{NAME}/{RESOLVER}", "--address=/#/"
    )


OURS = Contender("gateway", _ours, {443: 443, 80: 80, 53: 53})
CONTENDERS = (
    OURS,
    Contender("Squid", _squid, {443: 3129, 80: 3128}),
    Contender("HAProxy", _haproxy, {443: 443}),
    Contender("nginx", _nginx, {443: 443}),
    Contender("dnsmasq", _dnsmasq, {53: 53}),
)
