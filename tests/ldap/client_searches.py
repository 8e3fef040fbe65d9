"""Searches as production clients send them: tuples of a base, a filter and space-separated attribute names."""

GRID_DN = "GLUE2GroupID=grid,o=glue"

_SITE_ID = "SITE-0001"
_VO = "dune"
_CE_HOST = "ce1.site1.example.org"
_SERVICE_ID = f"urn:glue2:{_CE_HOST}"
_SHARE_ID = f"{_SERVICE_ID}/share/long_{_VO}"
_SERVICE_DN_FILTER = (
    f"(|(&(GLUE2DomainID:dn:={_SITE_ID})(GLUE2ServiceID:dn:={_SERVICE_ID}))"
    "(&(GLUE2DomainID:dn:=X)(GLUE2ServiceID:dn:=Y)))"
)
_ENDPOINT_ATTRIBUTES = "GLUE2EndpointID GLUE2EndpointURL GLUE2EndpointHealthState GLUE2EndpointInterfaceName"
_MANY_SHARE_ASSERTIONS = "".join(f"(GLUE2ShareID=s{number})" for number in range(3000))
_INTERFACE_ASSERTIONS = "".join(
    f" (GLUE2EndpointInterfaceName={name})" for name in ("SRM", "xroot", "webdav", "gsiftp", "http", "https")
)
_GLUE1_CLASS_ASSERTIONS = "".join(
    f"(objectClass={name})"
    for name in ("GlueTop", "MDS", "GlueClusterTop", "GlueCETop", "GlueGeneralTop", "GlueSETop", "GlueSATop")
)

MATCHING_SEARCHES = [
    ("o=glue", "(entryDN:distinguishedNameMatch:=GLUE2GroupID=grid, O=glue)", "1.1"),
    (GRID_DN, "(modifyTimestamp:generalizedTimeOrderingMatch:=29000101000000Z)", "1.1"),
    ("o=glue", f"(&(objectClass=GLUE2Policy)(|(GLUE2PolicyRule=VO:{_VO})(GLUE2PolicyRule=vo:{_VO})))", ""),
    (
        "o=glue",
        f"(&(objectClass=GLUE2Share)(|{_MANY_SHARE_ASSERTIONS}(GLUE2ShareID={_SHARE_ID})))",
        "",
    ),
    (
        "o=glue",
        f"(&(objectClass=GLUE2ExecutionEnvironment)(|(GLUE2ResourceID={_SERVICE_ID}/nodes/0)(GLUE2ResourceID=x)))",
        "",
    ),
    ("o=glue", "(&(objectClass=GLUE2MappingPolicy)(GLUE2PolicyRule=vo:lhcb))", ""),
    ("o=glue", f"GLUE2ShareID={_SHARE_ID}", ""),
    ("o=glue", "(&(objectClass=GLUE2ComputingService)(GLUE2ServiceType=org.nordugrid.arex))", ""),
    ("o=glue", "(&(objectClass=GLUE2ComputingManager)(GLUE2ManagerProductName=HTCondor))", ""),
    (
        "o=glue",
        f"(&(objectClass=GLUE2ComputingEndpoint)(GLUE2ServiceID:dn:={_SERVICE_ID})(GLUE2DomainID:dn:={_SITE_ID})(GLUE2EndpointURL=*))",
        "",
    ),
    (
        "o=glue",
        f"(&(objectClass=GLUE2ComputingShare){_SERVICE_DN_FILTER}(GLUE2ShareID=*)(GLUE2ComputingShareMappingQueue=*))",
        "",
    ),
    (
        "o=glue",
        f"(&(objectClass=GLUE2MappingPolicy){_SERVICE_DN_FILTER}(GLUE2ShareID:dn:={_SHARE_ID})(GLUE2PolicyRule=*))",
        "",
    ),
    (
        "o=glue",
        f"(&(objectClass=GLUE2ExecutionEnvironment){_SERVICE_DN_FILTER}(GLUE2ExecutionEnvironmentOSName=*))",
        "",
    ),
    ("o=glue", "(&(!(GLUE2GroupID=ComputingActivities))(!(ObjectClass=GLUE2ComputingActivity)))", ""),
    ("o=glue", "(objectClass=GLUE2ComputingEndpoint)", _ENDPOINT_ATTRIBUTES),
    ("o=glue", "(&(objectClass=TOP)(!(objectClass=GLUE2Entity)))", ""),
    (f"GLUE2DomainID={_SITE_ID},{GRID_DN}", "(objectClass=GLUE2Service)", "GLUE2ServiceID GLUE2ServiceType"),
    (
        f"GLUE2DomainID={_SITE_ID},{GRID_DN}",
        "(objectClass=GLUE2Endpoint)",
        f"{_ENDPOINT_ATTRIBUTES} GLUE2EndpointServiceForeignKey",
    ),
    (
        f"GLUE2DomainID={_SITE_ID},{GRID_DN}",
        f"(&(objectClass=GLUE2AccessPolicy)(GLUE2AccessPolicyEndpointForeignKey={_SERVICE_ID}/endpoint/org.ogf.bes))",
        "GLUE2PolicyRule",
    ),
    (
        f"GLUE2DomainId={_SITE_ID}, {GRID_DN}",
        "(!(|(objectClass=GLUE2ApplicationEnvironment)(objectClass=GLUE2Activity)))",
        "",
    ),
    ("o=glue", "objectClass=GLUE2Location", ""),
    ("o=glue", "(objectClass=*)", "hasSubordinates objectClass"),
    ("o=glue", "(hasSubordinates=TRUE)", "1.1"),
    ("o=grid", "(&(hasSubordinates=*)(!(hasSubordinates=TRUE)))", "* hassubordinates"),
    ("o=GLUE", "(objectclass=*)", ""),
    (
        GRID_DN,
        "(&(objectClass=GLUE2Endpoint)(GLUE2EndpointImplementationName=HTCondor))",
        "GLUE2EndpointURL GLUE2EndpointURLGLUE2EndpointID",
    ),
    (
        GRID_DN,
        "(&(objectClass=GLUE2Manager)(GLUE2ManagerProductName=HTCondor))",
        "glue2managerproductname GLUE2ManagerServiceForeignKey",
    ),
    (GRID_DN, f"(&(objectClass=GLUE2Service)(GLUE2ServiceID=*{_CE_HOST}*))", ""),
    (
        GRID_DN,
        f"(&(objectClass=GLUE2Policy)(GLUE2PolicyID=*{_CE_HOST}*))",
        "GLUE2PolicyRule GLUE2PolicyID GLUE2MappingPolicyShareForeignKey",
    ),
    (
        GRID_DN,
        f"(&(objectClass=GLUE2ComputingShare)(GLUE2ShareID=*{_VO}*)(GLUE2ComputingShareComputingEndpointForeignKey=*org.ogf*))",
        "GLUE2ComputingShareTotalJobs",
    ),
    (
        "o=glue",
        f"(& (objectClass=GLUE2Endpoint) (GLUE2EndpointURL=*) (|{_INTERFACE_ASSERTIONS}))",
        "GLUE2EndpointURL GLUE2EndpointInterfaceVersion",
    ),
    ("o=glue", f"(&(objectClass=GLUE2Service)(GLUE2ServiceID={_SERVICE_ID}))", "GLUE2ServiceAdminDomainForeignKey"),
    ("o=grid", f"(|{_GLUE1_CLASS_ASSERTIONS})", ""),
    (
        "o=grid",
        "(|(GlueSEUniqueID=*SE.example.org*)(&(GlueServiceType=srm*)(GlueServiceEndpoint=*://se.example.org*)))",
        "GlueServiceVersion GlueServiceEndpoint GlueServiceType",
    ),
    ("o=grid", "(objectClass=GlueSite)", "gluesitename"),
    (
        "mds-vo-name=site-a,mds-vo-name=local,o=grid",
        "(objectclass=GlueCE)",
        "GlueCECapability GlueCEUniqueID GlueClusterUniqueID",
    ),
    ("o=grid", "(&(objectClass=GlueService)(|(GlueServiceType=srm_v1)(GlueServiceType=srm)))", "GlueServiceEndpoint"),
    ("o=grid", "(objectClass=GlueSATop)", "GlueVOInfoAccessControlBaseRule GlueVOInfoPath"),
    ("o=grid", f"(&(ObjectClass=GlueCE)(GlueCEAccessControlBaseRule=VO*:{_VO}))", ""),
    ("o=grid", "(ObjectClass=GlueSE)", ""),
    (
        "Mds-Vo-name=local,o=grid",
        f"(&(GlueSAAccessControlBaseRule=VO:{_VO})(GlueChunkKey=GlueSEUniqueID=se.example.org))",
        "GlueSATotalOnlineSize GlueSAFreeOnlineSize",
    ),
]
EMPTY_SEARCHES = [
    ("o=glue", "(&(objectClass=GLUE2Share)(|))", ""),
    ("o=glue", "(GLUE2ManagerProductName=htcondor)", ""),
    ("o=glue", "(!(GLUE2EntityCreationTime>=2000))", ""),
    ("o=grid", "(&(ObjectClass=GlueVOView)(GlueCEAccessControlBaseRule=VO*:dune))", ""),
    ("o=grid", "(|(objectclass=GlueSubcluster)(GlueClusterName=a))", ""),
    ("mds-vo-name=Site-A,o=grid", "(objectclass=GlueCE)", ""),
    (f"GLUE2GroupID=RESOURCE,GLUE2DomainID={_SITE_ID},{GRID_DN}", "(objectClass=*)", ""),
    ("o=nothing", "(objectClass=*)", ""),
    ("nonsense", "(objectClass=*)", ""),
    ("", "(objectClass=*)", ""),
]
