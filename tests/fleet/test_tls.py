import socket
import ssl

import pytest
import trustme

from tests.fleet.harness import running_fleet


def test_a_second_name_gets_the_public_certificate_and_its_renewal(tmp_path):
    file = tmp_path / "public.pem"

    def issue():
        authority = trustme.CA()
        authority.issue_cert("app.example.com").private_key_and_cert_chain_pem.write_to_path(file)
        return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())

    trusting = issue()
    settings = {"public": {"url": "app.example.com", "certificate": str(file)}}
    with running_fleet(tmp_path, settings, chores=False) as fleet:

        def greet(context, name):
            with socket.create_connection(("127.0.0.1", fleet.http.base_url.port)) as plain:
                return context.wrap_socket(plain, server_hostname=name).version()

        assert greet(trusting, "app.example.com")
        with pytest.raises(ssl.SSLCertVerificationError):
            greet(trusting, "localhost")
        renewed = issue()
        assert greet(renewed, "app.example.com")
        file.write_text("half written")
        assert greet(renewed, "app.example.com")
        assert fleet.get("/customers") == []
