"""A real broker with an authorizer. It is set up as managed clusters are, with unsafe defaults for new topics."""

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from kinestream import Security
from kinestream.transport.kafka.cluster import Cluster
from tests.faults.brokers import LOGIN, PASSWORD, PATIENCE_S, Brokers, wait_until

USERS = [f"user{number}" for number in range(40)]
PLAIN_USERS = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
PROPERTIES = f"""\
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
listener.name.secure.plain.sasl.jaas.config={LOGIN}.plain.PlainLoginModule required {PLAIN_USERS};
unclean.leader.election.enable=true
message.max.bytes=1000012
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""
OPERATIONS = {operation.name.title().replace("_", ""): operation for operation in AclOperation}


class SecuredBroker(Brokers):
    """Whoever connects in plain text may do anything."""

    def __init__(self, folder):
        super().__init__(folder)
        self._unused = iter(USERS)

    def user(self, prefix, *rights):
        """The system as a new user sees it, who has only these rights."""
        security = Security(tls_ca=self.certificate, sasl="PLAIN", username=next(self._unused), password=PASSWORD)
        cluster = Cluster(self.address("SECURE"), prefix, 2, security=security)
        self.grant(cluster, *rights)
        return cluster

    def grant(self, cluster, *rights):
        """A right is written as `Write trajectories` or `Read group arm*`. Names are put under the prefix."""
        for right in rights:
            (done,) = self.admin.create_acls([AclBinding(*_acl(cluster, right))]).values()
            done.result(PATIENCE_S)
        for right in rights:
            wait_until(lambda right=right: self._has(cluster, right), right)

    def revoke(self, cluster, right):
        (done,) = self.admin.delete_acls([AclBindingFilter(*_acl(cluster, right))]).values()
        done.result(PATIENCE_S)
        wait_until(lambda: not self._has(cluster, right), f"the end of {right}")

    def _has(self, cluster, right):
        return self.admin.describe_acls(AclBindingFilter(*_acl(cluster, right))).result(PATIENCE_S)

    def _format(self, node):
        super()._format(node)
        with (self.folder / str(node) / "server.properties").open("a") as properties:
            properties.write(PROPERTIES)


def _acl(cluster, right):
    operation, *group, name = right.split()
    return (
        ResourceType.GROUP if group else ResourceType.TOPIC,
        f"{cluster.prefix}.{name.removesuffix('*')}",
        ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
        f"User:{cluster.security.username}",
        "*",
        OPERATIONS[operation],
        AclPermissionType.ALLOW,
    )
