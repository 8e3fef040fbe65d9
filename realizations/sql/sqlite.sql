CREATE TABLE IF NOT EXISTS Location (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Address TEXT,
	Place TEXT,
	Country TEXT,
	PostCode TEXT,
	Latitude DOUBLE,
	Longitude DOUBLE,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Location_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Location (ID)
);
CREATE TABLE IF NOT EXISTS Location_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Location (ID)
);
CREATE TABLE IF NOT EXISTS Contact (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Detail TEXT NOT NULL,
	Type TEXT NOT NULL,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Contact_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Contact (ID)
);
CREATE TABLE IF NOT EXISTS Contact_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Contact (ID)
);
CREATE TABLE IF NOT EXISTS Contact_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Contact_Service_target ON Contact_Service (TargetID);
CREATE TABLE IF NOT EXISTS Contact_Domain (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Contact_Domain_target ON Contact_Domain (TargetID);
CREATE TABLE IF NOT EXISTS Domain (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Description TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Domain_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Domain (ID)
);
CREATE TABLE IF NOT EXISTS Domain_WWW (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Domain (ID)
);
CREATE TABLE IF NOT EXISTS Domain_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Domain (ID)
);
CREATE TABLE IF NOT EXISTS Domain_Location (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Domain_Location_target ON Domain_Location (TargetID);
CREATE TABLE IF NOT EXISTS AdminDomain (
	ID TEXT NOT NULL,
	Distributed TEXT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Domain (ID)
);
CREATE TABLE IF NOT EXISTS AdminDomain_Owner (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES AdminDomain (ID)
);
CREATE TABLE IF NOT EXISTS AdminDomain_ParentDomain (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS AdminDomain_ParentDomain_target ON AdminDomain_ParentDomain (TargetID);
CREATE TABLE IF NOT EXISTS UserDomain (
	ID TEXT NOT NULL,
	Level BIGINT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Domain (ID)
);
CREATE TABLE IF NOT EXISTS UserDomain_UserManager (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES UserDomain (ID)
);
CREATE TABLE IF NOT EXISTS UserDomain_Member (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES UserDomain (ID)
);
CREATE TABLE IF NOT EXISTS UserDomain_ParentDomain (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS UserDomain_ParentDomain_target ON UserDomain_ParentDomain (TargetID);
CREATE TABLE IF NOT EXISTS Service (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Type TEXT NOT NULL,
	QualityLevel TEXT NOT NULL,
	Complexity TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Service_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Service (ID)
);
CREATE TABLE IF NOT EXISTS Service_Capability (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Service (ID)
);
CREATE TABLE IF NOT EXISTS Service_StatusInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Service (ID)
);
CREATE TABLE IF NOT EXISTS Service_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Service (ID)
);
CREATE TABLE IF NOT EXISTS Service_AdminDomain (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Service_AdminDomain_target ON Service_AdminDomain (TargetID);
CREATE TABLE IF NOT EXISTS Service_Location (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Service_Location_target ON Service_Location (TargetID);
CREATE TABLE IF NOT EXISTS Service_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Service_Service_target ON Service_Service (TargetID);
CREATE TABLE IF NOT EXISTS Endpoint (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	URL TEXT NOT NULL,
	Technology TEXT,
	InterfaceName TEXT NOT NULL,
	Implementor TEXT,
	ImplementationName TEXT,
	ImplementationVersion TEXT,
	QualityLevel TEXT NOT NULL,
	HealthState TEXT NOT NULL,
	HealthStateInfo TEXT,
	ServingState TEXT NOT NULL,
	StartTime TEXT,
	IssuerCA TEXT,
	DowntimeAnnounce TEXT,
	DowntimeStart TEXT,
	DowntimeEnd TEXT,
	DowntimeInfo TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_Capability (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_InterfaceVersion (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_InterfaceExtension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_WSDL (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_SupportedProfile (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_Semantics (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_TrustedCA (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS Endpoint_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Endpoint_Service_target ON Endpoint_Service (TargetID);
CREATE TABLE IF NOT EXISTS Share (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Description TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Share_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Share (ID)
);
CREATE TABLE IF NOT EXISTS Share_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Share (ID)
);
CREATE TABLE IF NOT EXISTS Share_Endpoint (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Share_Endpoint_target ON Share_Endpoint (TargetID);
CREATE TABLE IF NOT EXISTS Share_Resource (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Share_Resource_target ON Share_Resource (TargetID);
CREATE TABLE IF NOT EXISTS Share_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Share_Service_target ON Share_Service (TargetID);
CREATE TABLE IF NOT EXISTS Manager (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	ProductName TEXT NOT NULL,
	ProductVersion TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Manager_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Manager (ID)
);
CREATE TABLE IF NOT EXISTS Manager_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Manager (ID)
);
CREATE TABLE IF NOT EXISTS Manager_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Manager_Service_target ON Manager_Service (TargetID);
CREATE TABLE IF NOT EXISTS Resource (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Resource_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Resource (ID)
);
CREATE TABLE IF NOT EXISTS Resource_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Resource (ID)
);
CREATE TABLE IF NOT EXISTS Resource_Manager (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Resource_Manager_target ON Resource_Manager (TargetID);
CREATE TABLE IF NOT EXISTS Activity (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Activity_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Activity (ID)
);
CREATE TABLE IF NOT EXISTS Activity_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Activity (ID)
);
CREATE TABLE IF NOT EXISTS Activity_UserDomain (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Activity_UserDomain_target ON Activity_UserDomain (TargetID);
CREATE TABLE IF NOT EXISTS Activity_Endpoint (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Activity_Endpoint_target ON Activity_Endpoint (TargetID);
CREATE TABLE IF NOT EXISTS Activity_Share (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Activity_Share_target ON Activity_Share (TargetID);
CREATE TABLE IF NOT EXISTS Activity_Resource (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Activity_Resource_target ON Activity_Resource (TargetID);
CREATE TABLE IF NOT EXISTS Activity_Activity (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Activity_Activity_target ON Activity_Activity (TargetID);
CREATE TABLE IF NOT EXISTS Policy (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Scheme TEXT NOT NULL,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Policy_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Policy (ID)
);
CREATE TABLE IF NOT EXISTS Policy_Rule (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Policy (ID)
);
CREATE TABLE IF NOT EXISTS Policy_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Policy (ID)
);
CREATE TABLE IF NOT EXISTS Policy_UserDomain (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Policy_UserDomain_target ON Policy_UserDomain (TargetID);
CREATE TABLE IF NOT EXISTS AccessPolicy (
	ID TEXT NOT NULL,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Policy (ID)
);
CREATE TABLE IF NOT EXISTS AccessPolicy_Endpoint (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS AccessPolicy_Endpoint_target ON AccessPolicy_Endpoint (TargetID);
CREATE TABLE IF NOT EXISTS MappingPolicy (
	ID TEXT NOT NULL,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Policy (ID)
);
CREATE TABLE IF NOT EXISTS MappingPolicy_Share (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS MappingPolicy_Share_target ON MappingPolicy_Share (TargetID);
CREATE TABLE IF NOT EXISTS ComputingService (
	ID TEXT NOT NULL,
	TotalJobs BIGINT,
	RunningJobs BIGINT,
	WaitingJobs BIGINT,
	StagingJobs BIGINT,
	SuspendedJobs BIGINT,
	PreLRMSWaitingJobs BIGINT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Service (ID)
);
CREATE TABLE IF NOT EXISTS ComputingEndpoint (
	ID TEXT NOT NULL,
	Staging TEXT,
	TotalJobs BIGINT,
	RunningJobs BIGINT,
	WaitingJobs BIGINT,
	StagingJobs BIGINT,
	SuspendedJobs BIGINT,
	PreLRMSWaitingJobs BIGINT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS ComputingEndpoint_JobDescription (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingEndpoint (ID)
);
CREATE TABLE IF NOT EXISTS ComputingShare (
	ID TEXT NOT NULL,
	MappingQueue TEXT,
	MaxWallTime BIGINT,
	MaxMultiSlotWallTime BIGINT,
	MinWallTime BIGINT,
	DefaultWallTime BIGINT,
	MaxCPUTime BIGINT,
	MaxTotalCPUTime BIGINT,
	MinCPUTime BIGINT,
	DefaultCPUTime BIGINT,
	MaxTotalJobs BIGINT,
	MaxRunningJobs BIGINT,
	MaxWaitingJobs BIGINT,
	MaxPreLRMSWaitingJobs BIGINT,
	MaxUserRunningJobs BIGINT,
	MaxSlotsPerJob BIGINT,
	MaxStageInStreams BIGINT,
	MaxStageOutStreams BIGINT,
	SchedulingPolicy TEXT,
	MaxMainMemory BIGINT,
	GuaranteedMainMemory BIGINT,
	MaxVirtualMemory BIGINT,
	GuaranteedVirtualMemory BIGINT,
	MaxDiskSpace BIGINT,
	DefaultStorageService TEXT,
	Preemption TEXT,
	ServingState TEXT NOT NULL,
	TotalJobs BIGINT,
	RunningJobs BIGINT,
	LocalRunningJobs BIGINT,
	WaitingJobs BIGINT,
	LocalWaitingJobs BIGINT,
	SuspendedJobs BIGINT,
	LocalSuspendedJobs BIGINT,
	StagingJobs BIGINT,
	PreLRMSWaitingJobs BIGINT,
	EstimatedAverageWaitingTime BIGINT,
	EstimatedWorstWaitingTime BIGINT,
	FreeSlots BIGINT,
	FreeSlotsWithDuration TEXT,
	UsedSlots BIGINT,
	RequestedSlots BIGINT,
	ReservationPolicy TEXT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Share (ID)
);
CREATE TABLE IF NOT EXISTS ComputingShare_Tag (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingShare (ID)
);
CREATE TABLE IF NOT EXISTS ComputingManager (
	ID TEXT NOT NULL,
	Reservation TEXT,
	BulkSubmission TEXT,
	TotalPhysicalCPUs BIGINT,
	TotalLogicalCPUs BIGINT,
	TotalSlots BIGINT,
	SlotsUsedByLocalJobs BIGINT,
	SlotsUsedByGridJobs BIGINT,
	Homogeneous TEXT,
	LogicalCPUDistribution TEXT,
	WorkingAreaShared TEXT,
	WorkingAreaGuaranteed TEXT,
	WorkingAreaTotal BIGINT,
	WorkingAreaFree BIGINT,
	WorkingAreaLifeTime BIGINT,
	WorkingAreaMultiSlotTotal BIGINT,
	WorkingAreaMultiSlotFree BIGINT,
	WorkingAreaMultiSlotLifeTime BIGINT,
	CacheTotal BIGINT,
	CacheFree BIGINT,
	TmpDir TEXT,
	ScratchDir TEXT,
	ApplicationDir TEXT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Manager (ID)
);
CREATE TABLE IF NOT EXISTS ComputingManager_NetworkInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingManager (ID)
);
CREATE TABLE IF NOT EXISTS Benchmark (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Type TEXT NOT NULL,
	Value DOUBLE NOT NULL,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS Benchmark_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Benchmark (ID)
);
CREATE TABLE IF NOT EXISTS Benchmark_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES Benchmark (ID)
);
CREATE TABLE IF NOT EXISTS Benchmark_Resource (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Benchmark_Resource_target ON Benchmark_Resource (TargetID);
CREATE TABLE IF NOT EXISTS Benchmark_Manager (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS Benchmark_Manager_target ON Benchmark_Manager (TargetID);
CREATE TABLE IF NOT EXISTS ExecutionEnvironment (
	ID TEXT NOT NULL,
	Platform TEXT NOT NULL,
	VirtualMachine TEXT,
	TotalInstances BIGINT,
	UsedInstances BIGINT,
	UnavailableInstances BIGINT,
	PhysicalCPUs BIGINT,
	LogicalCPUs BIGINT,
	CPUMultiplicity TEXT,
	CPUVendor TEXT,
	CPUModel TEXT,
	CPUVersion TEXT,
	CPUClockSpeed BIGINT,
	CPUTimeScalingFactor DOUBLE,
	WallTimeScalingFactor DOUBLE,
	MainMemorySize BIGINT NOT NULL,
	VirtualMemorySize BIGINT,
	OSFamily TEXT NOT NULL,
	OSName TEXT,
	OSVersion TEXT,
	ConnectivityIn TEXT NOT NULL,
	ConnectivityOut TEXT NOT NULL,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Resource (ID)
);
CREATE TABLE IF NOT EXISTS ExecutionEnvironment_NetworkInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ExecutionEnvironment (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationEnvironment (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	AppName TEXT NOT NULL,
	AppVersion TEXT,
	Repository TEXT,
	State TEXT,
	RemovalDate TEXT,
	License TEXT,
	Description TEXT,
	ParallelSupport TEXT,
	MaxSlots BIGINT,
	MaxJobs BIGINT,
	MaxUserSeats BIGINT,
	FreeSlots BIGINT,
	FreeJobs BIGINT,
	FreeUserSeats BIGINT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationEnvironment_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ApplicationEnvironment (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationEnvironment_BestBenchmark (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ApplicationEnvironment (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationEnvironment_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ApplicationEnvironment (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationEnvironment_Resource (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ApplicationEnvironment_Resource_target ON ApplicationEnvironment_Resource (TargetID);
CREATE TABLE IF NOT EXISTS ApplicationEnvironment_Manager (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ApplicationEnvironment_Manager_target ON ApplicationEnvironment_Manager (TargetID);
CREATE TABLE IF NOT EXISTS ApplicationHandle (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Type TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationHandle_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ApplicationHandle (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationHandle_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ApplicationHandle (ID)
);
CREATE TABLE IF NOT EXISTS ApplicationHandle_ApplicationEnvironment (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ApplicationHandle_ApplicationEnvironment_target ON ApplicationHandle_ApplicationEnvironment (TargetID);
CREATE TABLE IF NOT EXISTS ComputingActivity (
	ID TEXT NOT NULL,
	Type TEXT,
	IDFromEndpoint TEXT,
	LocalIDFromManager TEXT,
	JobDescription TEXT,
	ExitCode BIGINT,
	ComputingManagerExitCode TEXT,
	WaitingPosition BIGINT,
	UserDomain TEXT,
	Owner TEXT NOT NULL,
	LocalOwner TEXT,
	RequestedTotalWallTime BIGINT,
	RequestedTotalCPUTime BIGINT,
	RequestedSlots BIGINT,
	StdIn TEXT,
	StdOut TEXT,
	StdErr TEXT,
	LogDir TEXT,
	Queue TEXT,
	UsedTotalWallTime BIGINT,
	UsedTotalCPUTime BIGINT,
	UsedMainMemory BIGINT,
	SubmissionTime TEXT,
	ComputingManagerSubmissionTime TEXT,
	StartTime TEXT,
	ComputingManagerEndTime TEXT,
	EndTime TEXT,
	WorkingAreaEraseTime TEXT,
	ProxyExpirationTime TEXT,
	SubmissionHost TEXT,
	SubmissionClientName TEXT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Activity (ID)
);
CREATE TABLE IF NOT EXISTS ComputingActivity_State (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingActivity (ID)
);
CREATE TABLE IF NOT EXISTS ComputingActivity_RestartState (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingActivity (ID)
);
CREATE TABLE IF NOT EXISTS ComputingActivity_Error (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingActivity (ID)
);
CREATE TABLE IF NOT EXISTS ComputingActivity_RequestedApplicationEnvironment (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingActivity (ID)
);
CREATE TABLE IF NOT EXISTS ComputingActivity_ExecutionNode (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingActivity (ID)
);
CREATE TABLE IF NOT EXISTS ComputingActivity_OtherMessages (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ComputingActivity (ID)
);
CREATE TABLE IF NOT EXISTS ToStorageService (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	LocalPath TEXT NOT NULL,
	RemotePath TEXT NOT NULL,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS ToStorageService_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ToStorageService (ID)
);
CREATE TABLE IF NOT EXISTS ToStorageService_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ToStorageService (ID)
);
CREATE TABLE IF NOT EXISTS ToStorageService_ComputingService (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ToStorageService_ComputingService_target ON ToStorageService_ComputingService (TargetID);
CREATE TABLE IF NOT EXISTS ToStorageService_StorageService (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ToStorageService_StorageService_target ON ToStorageService_StorageService (TargetID);
CREATE TABLE IF NOT EXISTS StorageService (
	ID TEXT NOT NULL,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Service (ID)
);
CREATE TABLE IF NOT EXISTS StorageServiceCapacity (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Type TEXT NOT NULL,
	TotalSize BIGINT,
	FreeSize BIGINT,
	UsedSize BIGINT,
	ReservedSize BIGINT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS StorageServiceCapacity_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageServiceCapacity (ID)
);
CREATE TABLE IF NOT EXISTS StorageServiceCapacity_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageServiceCapacity (ID)
);
CREATE TABLE IF NOT EXISTS StorageServiceCapacity_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS StorageServiceCapacity_Service_target ON StorageServiceCapacity_Service (TargetID);
CREATE TABLE IF NOT EXISTS StorageAccessProtocol (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Type TEXT NOT NULL,
	Version TEXT NOT NULL,
	MaxStreams BIGINT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS StorageAccessProtocol_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageAccessProtocol (ID)
);
CREATE TABLE IF NOT EXISTS StorageAccessProtocol_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageAccessProtocol (ID)
);
CREATE TABLE IF NOT EXISTS StorageAccessProtocol_Service (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS StorageAccessProtocol_Service_target ON StorageAccessProtocol_Service (TargetID);
CREATE TABLE IF NOT EXISTS StorageEndpoint (
	ID TEXT NOT NULL,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Endpoint (ID)
);
CREATE TABLE IF NOT EXISTS StorageShare (
	ID TEXT NOT NULL,
	ServingState TEXT NOT NULL,
	Path TEXT,
	SharingID TEXT NOT NULL,
	AccessLatency TEXT NOT NULL,
	DefaultLifeTime BIGINT,
	MaximumLifeTime BIGINT,
	Tag TEXT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Share (ID)
);
CREATE TABLE IF NOT EXISTS StorageShare_AccessMode (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageShare (ID)
);
CREATE TABLE IF NOT EXISTS StorageShare_RetentionPolicy (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageShare (ID)
);
CREATE TABLE IF NOT EXISTS StorageShare_ExpirationMode (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageShare (ID)
);
CREATE TABLE IF NOT EXISTS StorageShareCapacity (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	Type TEXT NOT NULL,
	TotalSize BIGINT,
	FreeSize BIGINT,
	UsedSize BIGINT,
	ReservedSize BIGINT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS StorageShareCapacity_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageShareCapacity (ID)
);
CREATE TABLE IF NOT EXISTS StorageShareCapacity_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES StorageShareCapacity (ID)
);
CREATE TABLE IF NOT EXISTS StorageShareCapacity_Share (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS StorageShareCapacity_Share_target ON StorageShareCapacity_Share (TargetID);
CREATE TABLE IF NOT EXISTS StorageManager (
	ID TEXT NOT NULL,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Manager (ID)
);
CREATE TABLE IF NOT EXISTS DataStore (
	ID TEXT NOT NULL,
	Type TEXT NOT NULL,
	Latency TEXT NOT NULL,
	TotalSize BIGINT,
	FreeSize BIGINT,
	UsedSize BIGINT,
	PRIMARY KEY (ID),
	FOREIGN KEY(ID) REFERENCES Resource (ID)
);
CREATE TABLE IF NOT EXISTS ToComputingService (
	ID TEXT NOT NULL,
	Class TEXT NOT NULL,
	CreationTime TEXT,
	Validity BIGINT,
	Name TEXT,
	NetworkInfo TEXT,
	Bandwidth BIGINT,
	PRIMARY KEY (ID)
);
CREATE TABLE IF NOT EXISTS ToComputingService_OtherInfo (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ToComputingService (ID)
);
CREATE TABLE IF NOT EXISTS ToComputingService_Extension (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	LocalID TEXT NOT NULL,
	"Key" TEXT NOT NULL,
	Value TEXT NOT NULL,
	PRIMARY KEY (ID, Position),
	FOREIGN KEY(ID) REFERENCES ToComputingService (ID)
);
CREATE TABLE IF NOT EXISTS ToComputingService_StorageAccessProtocol (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ToComputingService_StorageAccessProtocol_target ON ToComputingService_StorageAccessProtocol (TargetID);
CREATE TABLE IF NOT EXISTS ToComputingService_ComputingService (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ToComputingService_ComputingService_target ON ToComputingService_ComputingService (TargetID);
CREATE TABLE IF NOT EXISTS ToComputingService_StorageService (
	ID TEXT NOT NULL,
	Position INTEGER NOT NULL,
	TargetID TEXT NOT NULL,
	PRIMARY KEY (ID, Position)
);
CREATE INDEX IF NOT EXISTS ToComputingService_StorageService_target ON ToComputingService_StorageService (TargetID);
