"""Builders for the INI sections of a computing service. Keyword arguments add or override attributes."""


def build_section(class_name, entity_id, **attributes):
    lines = "".join(f"{name} = {value}\n" for name, value in attributes.items())
    return f"\n[{class_name}]\nID = {entity_id}\n{lines}"


def build_service(entity_id="urn:ce", **attributes):
    defaults = {"Type": "org.example.ce", "QualityLevel": "production", "AdminDomainID": "SITE"}
    return build_section("ComputingService", entity_id, **(defaults | attributes))


def build_endpoint(entity_id="urn:ce/endpoint", **attributes):
    defaults = {
        "URL": "https://ce.example.org/",
        "InterfaceName": "ogf.bes",
        "QualityLevel": "production",
        "HealthState": "ok",
        "ServingState": "production",
        "ServiceID": "urn:ce",
    }
    return build_section("ComputingEndpoint", entity_id, **(defaults | attributes))


def build_share(entity_id="urn:ce/share", **attributes):
    defaults = {"ServingState": "production", "ServiceID": "urn:ce"}
    return build_section("ComputingShare", entity_id, **(defaults | attributes))


def build_manager(entity_id="urn:ce/manager", **attributes):
    defaults = {"ProductName": "slurm", "ServiceID": "urn:ce"}
    return build_section("ComputingManager", entity_id, **(defaults | attributes))


def build_environment(entity_id="urn:ce/nodes", **attributes):
    defaults = {
        "ConnectivityIn": "false",
        "ConnectivityOut": "true",
        "Platform": "amd64",
        "OSFamily": "linux",
        "MainMemorySize": 16000,
        "ManagerID": "urn:ce/manager",
    }
    return build_section("ExecutionEnvironment", entity_id, **(defaults | attributes))
