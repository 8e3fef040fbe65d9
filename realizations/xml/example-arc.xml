<?xml version="1.0" encoding="UTF-8"?>
<InfoRoot>
  <Domains xmlns="http://schemas.ogf.org/glue/2009/03/spec_2.0_r1">
    <AdminDomain BaseType="Domain">
      <ID>EXAMPLE-SITE</ID>
      <Description>A site with one queue and one storage area</Description>
      <WWW>https://www.example.org/</WWW>
      <Location>
        <ID>urn:glue2:example.org/location</ID>
        <Place>Genève</Place>
        <Country>Switzerland</Country>
        <Latitude>46.2</Latitude>
        <Longitude>6.14</Longitude>
      </Location>
      <Contact>
        <ID>urn:glue2:example.org/contact</ID>
        <Detail>mailto:grid@example.org</Detail>
        <Type>sysadmin</Type>
      </Contact>
      <Services>
        <ComputingService BaseType="Service">
          <ID>urn:glue2:ce.example.org</ID>
          <Type>org.nordugrid.arex</Type>
          <QualityLevel>production</QualityLevel>
          <ComputingEndpoint BaseType="Endpoint">
            <ID>urn:glue2:ce.example.org/rest</ID>
            <URL>https://ce.example.org:443/arex</URL>
            <Capability>executionmanagement.jobcreation</Capability>
            <InterfaceName>org.nordugrid.arcrest</InterfaceName>
            <QualityLevel>production</QualityLevel>
            <HealthState>ok</HealthState>
            <ServingState>production</ServingState>
            <Associations>
              <ComputingShareID>urn:glue2:ce.example.org/share/long</ComputingShareID>
            </Associations>
          </ComputingEndpoint>
          <ComputingShare BaseType="Share">
            <ID>urn:glue2:ce.example.org/share/long</ID>
            <Name>long</Name>
            <Extensions>
              <Extension><LocalID>Owner</LocalID><Key>Owner</Key><Value>physics</Value></Extension>
            </Extensions>
            <MappingPolicy BaseType="Policy">
              <ID>urn:glue2:ce.example.org/share/long/policy</ID>
              <Scheme>basic</Scheme>
              <Rule>vo:atlas</Rule>
            </MappingPolicy>
            <MaxWallTime>172800</MaxWallTime>
            <ServingState>production</ServingState>
            <FreeSlots>120</FreeSlots>
            <Tag>gpu</Tag>
            <Tag>eu</Tag>
            <Associations>
              <ComputingEndpointID>urn:glue2:ce.example.org/rest</ComputingEndpointID>
              <ExecutionEnvironmentID>urn:glue2:ce.example.org/nodes</ExecutionEnvironmentID>
            </Associations>
          </ComputingShare>
          <ComputingManager BaseType="Manager">
            <ID>urn:glue2:ce.example.org/manager</ID>
            <ProductName>slurm</ProductName>
            <TotalSlots>6400</TotalSlots>
            <ExecutionEnvironments>
              <ExecutionEnvironment BaseType="Resource">
                <ID>urn:glue2:ce.example.org/nodes</ID>
                <Platform>amd64</Platform>
                <TotalInstances>100</TotalInstances>
                <LogicalCPUs>64</LogicalCPUs>
                <MainMemorySize>256000</MainMemorySize>
                <OSFamily>linux</OSFamily>
                <ConnectivityIn>false</ConnectivityIn>
                <ConnectivityOut>true</ConnectivityOut>
                <Associations>
                  <ComputingShareID>urn:glue2:ce.example.org/share/long</ComputingShareID>
                </Associations>
              </ExecutionEnvironment>
            </ExecutionEnvironments>
          </ComputingManager>
        </ComputingService>
        <StorageService BaseType="Service">
          <ID>urn:glue2:se.example.org</ID>
          <Type>org.dcache.storage</Type>
          <QualityLevel>production</QualityLevel>
          <StorageShare BaseType="Share">
            <ID>urn:glue2:se.example.org/share/atlas</ID>
            <ServingState>production</ServingState>
            <Path>/data/atlas</Path>
            <SharingID>dedicated</SharingID>
            <AccessLatency>online</AccessLatency>
            <StorageShareCapacity>
              <ID>urn:glue2:se.example.org/share/atlas/capacity</ID>
              <Type>online</Type>
              <TotalSize>500000</TotalSize>
              <UsedSize>320000</UsedSize>
            </StorageShareCapacity>
          </StorageShare>
        </StorageService>
      </Services>
    </AdminDomain>
  </Domains>
</InfoRoot>
