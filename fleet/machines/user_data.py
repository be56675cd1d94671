"""The cloud-init configuration that tells a new server what it is."""

import json
from ipaddress import IPv4Address

from core.link.bootstrap import BOOTSTRAP_FILE, Bootstrap, MachineKind
from fleet.certificates import authority_pem
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.machines.admission import enrolment_token
from fleet.machines.tables import Machine
from fleet.shell.keys import user_authority

KIND_FOLDER = BOOTSTRAP_FILE.parent / "kind"


def user_data(controller: Controller, customer: Customer, machine: Machine) -> str:
    settings = controller.settings
    bootstrap = Bootstrap(
        machine_id=machine.id,
        kind=machine.kind,
        controller_url=settings.url,
        controller_ca=authority_pem(controller.folder),
        enrolment_token=enrolment_token(controller.vault, machine.id),
        network=customer.network,
        ssh_user_ca=user_authority(controller.vault).export_public_key().decode().strip(),
        release_keys=settings.release_keys,
    )
    if machine.kind is MachineKind.GATEWAY:
        bootstrap.public_address = IPv4Address(customer.public_address)
        bootstrap.resolvers = settings.resolvers
        bootstrap.time_servers = settings.time_servers
    config = {
        "hostname": machine.name,
        # A clone of a snapshot still carries the kind of its original.
        "bootcmd": [["cloud-init-per", "instance", "fleet-kind", "rm", "-rf", str(KIND_FOLDER)]],
        "write_files": [
            {
                "path": str(BOOTSTRAP_FILE),
                "permissions": "0600",
                "content": bootstrap.model_dump_json(),
            },
            {"path": str(KIND_FOLDER / machine.kind), "content": ""},
        ],
    }
    # JSON is YAML too, and leaves no doubt about quoting.
    return f"#cloud-config\n{json.dumps(config)}\n"
