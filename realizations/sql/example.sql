PRAGMA foreign_keys = ON;
BEGIN;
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
DELETE FROM ToComputingService_StorageService;
DELETE FROM ToComputingService_ComputingService;
DELETE FROM ToComputingService_StorageAccessProtocol;
DELETE FROM ToComputingService_Extension WHERE ToComputingService_Extension.ID IN (SELECT ToComputingService.ID FROM ToComputingService);
DELETE FROM ToComputingService_OtherInfo WHERE ToComputingService_OtherInfo.ID IN (SELECT ToComputingService.ID FROM ToComputingService);
DELETE FROM ToComputingService WHERE ToComputingService.Class IN ('ToComputingService');
DELETE FROM DataStore WHERE DataStore.ID IN (SELECT Resource.ID FROM Resource);
DELETE FROM StorageManager WHERE StorageManager.ID IN (SELECT Manager.ID FROM Manager);
DELETE FROM StorageShareCapacity_Share;
DELETE FROM StorageShareCapacity_Extension WHERE StorageShareCapacity_Extension.ID IN (SELECT StorageShareCapacity.ID FROM StorageShareCapacity);
DELETE FROM StorageShareCapacity_OtherInfo WHERE StorageShareCapacity_OtherInfo.ID IN (SELECT StorageShareCapacity.ID FROM StorageShareCapacity);
DELETE FROM StorageShareCapacity WHERE StorageShareCapacity.Class IN ('StorageShareCapacity');
DELETE FROM StorageShare_ExpirationMode WHERE StorageShare_ExpirationMode.ID IN (SELECT StorageShare.ID FROM StorageShare);
DELETE FROM StorageShare_RetentionPolicy WHERE StorageShare_RetentionPolicy.ID IN (SELECT StorageShare.ID FROM StorageShare);
DELETE FROM StorageShare_AccessMode WHERE StorageShare_AccessMode.ID IN (SELECT StorageShare.ID FROM StorageShare);
DELETE FROM StorageShare WHERE StorageShare.ID IN (SELECT Share.ID FROM Share);
DELETE FROM StorageEndpoint WHERE StorageEndpoint.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM StorageAccessProtocol_Service;
DELETE FROM StorageAccessProtocol_Extension WHERE StorageAccessProtocol_Extension.ID IN (SELECT StorageAccessProtocol.ID FROM StorageAccessProtocol);
DELETE FROM StorageAccessProtocol_OtherInfo WHERE StorageAccessProtocol_OtherInfo.ID IN (SELECT StorageAccessProtocol.ID FROM StorageAccessProtocol);
DELETE FROM StorageAccessProtocol WHERE StorageAccessProtocol.Class IN ('StorageAccessProtocol');
DELETE FROM StorageServiceCapacity_Service;
DELETE FROM StorageServiceCapacity_Extension WHERE StorageServiceCapacity_Extension.ID IN (SELECT StorageServiceCapacity.ID FROM StorageServiceCapacity);
DELETE FROM StorageServiceCapacity_OtherInfo WHERE StorageServiceCapacity_OtherInfo.ID IN (SELECT StorageServiceCapacity.ID FROM StorageServiceCapacity);
DELETE FROM StorageServiceCapacity WHERE StorageServiceCapacity.Class IN ('StorageServiceCapacity');
DELETE FROM StorageService WHERE StorageService.ID IN (SELECT Service.ID FROM Service);
DELETE FROM ToStorageService_StorageService;
DELETE FROM ToStorageService_ComputingService;
DELETE FROM ToStorageService_Extension WHERE ToStorageService_Extension.ID IN (SELECT ToStorageService.ID FROM ToStorageService);
DELETE FROM ToStorageService_OtherInfo WHERE ToStorageService_OtherInfo.ID IN (SELECT ToStorageService.ID FROM ToStorageService);
DELETE FROM ToStorageService WHERE ToStorageService.Class IN ('ToStorageService');
DELETE FROM ComputingActivity_OtherMessages WHERE ComputingActivity_OtherMessages.ID IN (SELECT ComputingActivity.ID FROM ComputingActivity);
DELETE FROM ComputingActivity_ExecutionNode WHERE ComputingActivity_ExecutionNode.ID IN (SELECT ComputingActivity.ID FROM ComputingActivity);
DELETE FROM ComputingActivity_RequestedApplicationEnvironment WHERE ComputingActivity_RequestedApplicationEnvironment.ID IN (SELECT ComputingActivity.ID FROM ComputingActivity);
DELETE FROM ComputingActivity_Error WHERE ComputingActivity_Error.ID IN (SELECT ComputingActivity.ID FROM ComputingActivity);
DELETE FROM ComputingActivity_RestartState WHERE ComputingActivity_RestartState.ID IN (SELECT ComputingActivity.ID FROM ComputingActivity);
DELETE FROM ComputingActivity_State WHERE ComputingActivity_State.ID IN (SELECT ComputingActivity.ID FROM ComputingActivity);
DELETE FROM ComputingActivity WHERE ComputingActivity.ID IN (SELECT Activity.ID FROM Activity);
DELETE FROM ApplicationHandle_ApplicationEnvironment;
DELETE FROM ApplicationHandle_Extension WHERE ApplicationHandle_Extension.ID IN (SELECT ApplicationHandle.ID FROM ApplicationHandle);
DELETE FROM ApplicationHandle_OtherInfo WHERE ApplicationHandle_OtherInfo.ID IN (SELECT ApplicationHandle.ID FROM ApplicationHandle);
DELETE FROM ApplicationHandle WHERE ApplicationHandle.Class IN ('ApplicationHandle');
DELETE FROM ApplicationEnvironment_Manager;
DELETE FROM ApplicationEnvironment_Resource;
DELETE FROM ApplicationEnvironment_Extension WHERE ApplicationEnvironment_Extension.ID IN (SELECT ApplicationEnvironment.ID FROM ApplicationEnvironment);
DELETE FROM ApplicationEnvironment_BestBenchmark WHERE ApplicationEnvironment_BestBenchmark.ID IN (SELECT ApplicationEnvironment.ID FROM ApplicationEnvironment);
DELETE FROM ApplicationEnvironment_OtherInfo WHERE ApplicationEnvironment_OtherInfo.ID IN (SELECT ApplicationEnvironment.ID FROM ApplicationEnvironment);
DELETE FROM ApplicationEnvironment WHERE ApplicationEnvironment.Class IN ('ApplicationEnvironment');
DELETE FROM ExecutionEnvironment_NetworkInfo WHERE ExecutionEnvironment_NetworkInfo.ID IN (SELECT ExecutionEnvironment.ID FROM ExecutionEnvironment);
DELETE FROM ExecutionEnvironment WHERE ExecutionEnvironment.ID IN (SELECT Resource.ID FROM Resource);
DELETE FROM Benchmark_Manager;
DELETE FROM Benchmark_Resource;
DELETE FROM Benchmark_Extension WHERE Benchmark_Extension.ID IN (SELECT Benchmark.ID FROM Benchmark);
DELETE FROM Benchmark_OtherInfo WHERE Benchmark_OtherInfo.ID IN (SELECT Benchmark.ID FROM Benchmark);
DELETE FROM Benchmark WHERE Benchmark.Class IN ('Benchmark');
DELETE FROM ComputingManager_NetworkInfo WHERE ComputingManager_NetworkInfo.ID IN (SELECT ComputingManager.ID FROM ComputingManager);
DELETE FROM ComputingManager WHERE ComputingManager.ID IN (SELECT Manager.ID FROM Manager);
DELETE FROM ComputingShare_Tag WHERE ComputingShare_Tag.ID IN (SELECT ComputingShare.ID FROM ComputingShare);
DELETE FROM ComputingShare WHERE ComputingShare.ID IN (SELECT Share.ID FROM Share);
DELETE FROM ComputingEndpoint_JobDescription WHERE ComputingEndpoint_JobDescription.ID IN (SELECT ComputingEndpoint.ID FROM ComputingEndpoint);
DELETE FROM ComputingEndpoint WHERE ComputingEndpoint.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM ComputingService WHERE ComputingService.ID IN (SELECT Service.ID FROM Service);
DELETE FROM MappingPolicy_Share;
DELETE FROM MappingPolicy WHERE MappingPolicy.ID IN (SELECT Policy.ID FROM Policy);
DELETE FROM AccessPolicy_Endpoint;
DELETE FROM AccessPolicy WHERE AccessPolicy.ID IN (SELECT Policy.ID FROM Policy);
DELETE FROM Policy_UserDomain;
DELETE FROM Policy_Extension WHERE Policy_Extension.ID IN (SELECT Policy.ID FROM Policy);
DELETE FROM Policy_Rule WHERE Policy_Rule.ID IN (SELECT Policy.ID FROM Policy);
DELETE FROM Policy_OtherInfo WHERE Policy_OtherInfo.ID IN (SELECT Policy.ID FROM Policy);
DELETE FROM Policy WHERE Policy.Class IN ('AccessPolicy', 'MappingPolicy');
DELETE FROM Activity_Activity;
DELETE FROM Activity_Resource;
DELETE FROM Activity_Share;
DELETE FROM Activity_Endpoint;
DELETE FROM Activity_UserDomain;
DELETE FROM Activity_Extension WHERE Activity_Extension.ID IN (SELECT Activity.ID FROM Activity);
DELETE FROM Activity_OtherInfo WHERE Activity_OtherInfo.ID IN (SELECT Activity.ID FROM Activity);
DELETE FROM Activity WHERE Activity.Class IN ('Activity', 'ComputingActivity');
DELETE FROM Resource_Manager;
DELETE FROM Resource_Extension WHERE Resource_Extension.ID IN (SELECT Resource.ID FROM Resource);
DELETE FROM Resource_OtherInfo WHERE Resource_OtherInfo.ID IN (SELECT Resource.ID FROM Resource);
DELETE FROM Resource WHERE Resource.Class IN ('ExecutionEnvironment', 'DataStore');
DELETE FROM Manager_Service;
DELETE FROM Manager_Extension WHERE Manager_Extension.ID IN (SELECT Manager.ID FROM Manager);
DELETE FROM Manager_OtherInfo WHERE Manager_OtherInfo.ID IN (SELECT Manager.ID FROM Manager);
DELETE FROM Manager WHERE Manager.Class IN ('ComputingManager', 'StorageManager');
DELETE FROM Share_Service;
DELETE FROM Share_Resource;
DELETE FROM Share_Endpoint;
DELETE FROM Share_Extension WHERE Share_Extension.ID IN (SELECT Share.ID FROM Share);
DELETE FROM Share_OtherInfo WHERE Share_OtherInfo.ID IN (SELECT Share.ID FROM Share);
DELETE FROM Share WHERE Share.Class IN ('ComputingShare', 'StorageShare');
DELETE FROM Endpoint_Service;
DELETE FROM Endpoint_Extension WHERE Endpoint_Extension.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_TrustedCA WHERE Endpoint_TrustedCA.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_Semantics WHERE Endpoint_Semantics.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_SupportedProfile WHERE Endpoint_SupportedProfile.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_WSDL WHERE Endpoint_WSDL.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_InterfaceExtension WHERE Endpoint_InterfaceExtension.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_InterfaceVersion WHERE Endpoint_InterfaceVersion.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_Capability WHERE Endpoint_Capability.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint_OtherInfo WHERE Endpoint_OtherInfo.ID IN (SELECT Endpoint.ID FROM Endpoint);
DELETE FROM Endpoint WHERE Endpoint.Class IN ('Endpoint', 'ComputingEndpoint', 'StorageEndpoint');
DELETE FROM Service_Service;
DELETE FROM Service_Location;
DELETE FROM Service_AdminDomain;
DELETE FROM Service_Extension WHERE Service_Extension.ID IN (SELECT Service.ID FROM Service);
DELETE FROM Service_StatusInfo WHERE Service_StatusInfo.ID IN (SELECT Service.ID FROM Service);
DELETE FROM Service_Capability WHERE Service_Capability.ID IN (SELECT Service.ID FROM Service);
DELETE FROM Service_OtherInfo WHERE Service_OtherInfo.ID IN (SELECT Service.ID FROM Service);
DELETE FROM Service WHERE Service.Class IN ('Service', 'ComputingService', 'StorageService');
DELETE FROM UserDomain_ParentDomain;
DELETE FROM UserDomain_Member WHERE UserDomain_Member.ID IN (SELECT UserDomain.ID FROM UserDomain);
DELETE FROM UserDomain_UserManager WHERE UserDomain_UserManager.ID IN (SELECT UserDomain.ID FROM UserDomain);
DELETE FROM UserDomain WHERE UserDomain.ID IN (SELECT Domain.ID FROM Domain);
DELETE FROM AdminDomain_ParentDomain;
DELETE FROM AdminDomain_Owner WHERE AdminDomain_Owner.ID IN (SELECT AdminDomain.ID FROM AdminDomain);
DELETE FROM AdminDomain WHERE AdminDomain.ID IN (SELECT Domain.ID FROM Domain);
DELETE FROM Domain_Location;
DELETE FROM Domain_Extension WHERE Domain_Extension.ID IN (SELECT Domain.ID FROM Domain);
DELETE FROM Domain_WWW WHERE Domain_WWW.ID IN (SELECT Domain.ID FROM Domain);
DELETE FROM Domain_OtherInfo WHERE Domain_OtherInfo.ID IN (SELECT Domain.ID FROM Domain);
DELETE FROM Domain WHERE Domain.Class IN ('AdminDomain', 'UserDomain');
DELETE FROM Contact_Domain;
DELETE FROM Contact_Service;
DELETE FROM Contact_Extension WHERE Contact_Extension.ID IN (SELECT Contact.ID FROM Contact);
DELETE FROM Contact_OtherInfo WHERE Contact_OtherInfo.ID IN (SELECT Contact.ID FROM Contact);
DELETE FROM Contact WHERE Contact.Class IN ('Contact');
DELETE FROM Location_Extension WHERE Location_Extension.ID IN (SELECT Location.ID FROM Location);
DELETE FROM Location_OtherInfo WHERE Location_OtherInfo.ID IN (SELECT Location.ID FROM Location);
DELETE FROM Location WHERE Location.Class IN ('Location');
INSERT INTO Location (ID, Class, CreationTime, Validity, Name, Address, Place, Country, PostCode, Latitude, Longitude) VALUES
('urn:glue2:example.org/location', 'Location', NULL, NULL, NULL, NULL, 'Genève', 'Switzerland', NULL, 46.2, 6.14);
INSERT INTO Contact (ID, Class, CreationTime, Validity, Name, Detail, Type) VALUES
('urn:glue2:example.org/contact', 'Contact', NULL, NULL, NULL, 'mailto:grid@example.org', 'sysadmin');
INSERT INTO Contact_Domain (ID, Position, TargetID) VALUES
('urn:glue2:example.org/contact', 0, 'EXAMPLE-SITE');
INSERT INTO Domain (ID, Class, CreationTime, Validity, Name, Description) VALUES
('EXAMPLE-SITE', 'AdminDomain', NULL, NULL, NULL, 'A site with one queue and one storage area');
INSERT INTO Domain_WWW (ID, Position, Value) VALUES
('EXAMPLE-SITE', 0, 'https://www.example.org/');
INSERT INTO Domain_Location (ID, Position, TargetID) VALUES
('EXAMPLE-SITE', 0, 'urn:glue2:example.org/location');
INSERT INTO AdminDomain (ID, Distributed) VALUES
('EXAMPLE-SITE', NULL);
INSERT INTO Service (ID, Class, CreationTime, Validity, Name, Type, QualityLevel, Complexity) VALUES
('urn:glue2:ce.example.org', 'ComputingService', NULL, NULL, NULL, 'org.nordugrid.arex', 'production', NULL),
('urn:glue2:se.example.org', 'StorageService', NULL, NULL, NULL, 'org.dcache.storage', 'production', NULL);
INSERT INTO Service_AdminDomain (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org', 0, 'EXAMPLE-SITE'),
('urn:glue2:se.example.org', 0, 'EXAMPLE-SITE');
INSERT INTO Endpoint (ID, Class, CreationTime, Validity, Name, URL, Technology, InterfaceName, Implementor, ImplementationName, ImplementationVersion, QualityLevel, HealthState, HealthStateInfo, ServingState, StartTime, IssuerCA, DowntimeAnnounce, DowntimeStart, DowntimeEnd, DowntimeInfo) VALUES
('urn:glue2:ce.example.org/rest', 'ComputingEndpoint', NULL, NULL, NULL, 'https://ce.example.org:443/arex', NULL, 'org.nordugrid.arcrest', NULL, NULL, NULL, 'production', 'ok', NULL, 'production', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO Endpoint_Capability (ID, Position, Value) VALUES
('urn:glue2:ce.example.org/rest', 0, 'executionmanagement.jobcreation');
INSERT INTO Endpoint_Service (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/rest', 0, 'urn:glue2:ce.example.org');
INSERT INTO Share (ID, Class, CreationTime, Validity, Name, Description) VALUES
('urn:glue2:ce.example.org/share/long', 'ComputingShare', NULL, NULL, 'long', NULL),
('urn:glue2:se.example.org/share/atlas', 'StorageShare', NULL, NULL, NULL, NULL);
INSERT INTO Share_Extension (ID, Position, LocalID, "Key", Value) VALUES
('urn:glue2:ce.example.org/share/long', 0, 'Owner', 'Owner', 'physics');
INSERT INTO Share_Endpoint (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/share/long', 0, 'urn:glue2:ce.example.org/rest');
INSERT INTO Share_Resource (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/share/long', 0, 'urn:glue2:ce.example.org/nodes');
INSERT INTO Share_Service (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/share/long', 0, 'urn:glue2:ce.example.org'),
('urn:glue2:se.example.org/share/atlas', 0, 'urn:glue2:se.example.org');
INSERT INTO Manager (ID, Class, CreationTime, Validity, Name, ProductName, ProductVersion) VALUES
('urn:glue2:ce.example.org/manager', 'ComputingManager', NULL, NULL, NULL, 'slurm', NULL);
INSERT INTO Manager_Service (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/manager', 0, 'urn:glue2:ce.example.org');
INSERT INTO Resource (ID, Class, CreationTime, Validity, Name) VALUES
('urn:glue2:ce.example.org/nodes', 'ExecutionEnvironment', NULL, NULL, NULL);
INSERT INTO Resource_Manager (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/nodes', 0, 'urn:glue2:ce.example.org/manager');
INSERT INTO Policy (ID, Class, CreationTime, Validity, Name, Scheme) VALUES
('urn:glue2:ce.example.org/share/long/policy', 'MappingPolicy', NULL, NULL, NULL, 'basic');
INSERT INTO Policy_Rule (ID, Position, Value) VALUES
('urn:glue2:ce.example.org/share/long/policy', 0, 'vo:atlas');
INSERT INTO MappingPolicy (ID) VALUES
('urn:glue2:ce.example.org/share/long/policy');
INSERT INTO MappingPolicy_Share (ID, Position, TargetID) VALUES
('urn:glue2:ce.example.org/share/long/policy', 0, 'urn:glue2:ce.example.org/share/long');
INSERT INTO ComputingService (ID, TotalJobs, RunningJobs, WaitingJobs, StagingJobs, SuspendedJobs, PreLRMSWaitingJobs) VALUES
('urn:glue2:ce.example.org', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO ComputingEndpoint (ID, Staging, TotalJobs, RunningJobs, WaitingJobs, StagingJobs, SuspendedJobs, PreLRMSWaitingJobs) VALUES
('urn:glue2:ce.example.org/rest', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO ComputingShare (ID, MappingQueue, MaxWallTime, MaxMultiSlotWallTime, MinWallTime, DefaultWallTime, MaxCPUTime, MaxTotalCPUTime, MinCPUTime, DefaultCPUTime, MaxTotalJobs, MaxRunningJobs, MaxWaitingJobs, MaxPreLRMSWaitingJobs, MaxUserRunningJobs, MaxSlotsPerJob, MaxStageInStreams, MaxStageOutStreams, SchedulingPolicy, MaxMainMemory, GuaranteedMainMemory, MaxVirtualMemory, GuaranteedVirtualMemory, MaxDiskSpace, DefaultStorageService, Preemption, ServingState, TotalJobs, RunningJobs, LocalRunningJobs, WaitingJobs, LocalWaitingJobs, SuspendedJobs, LocalSuspendedJobs, StagingJobs, PreLRMSWaitingJobs, EstimatedAverageWaitingTime, EstimatedWorstWaitingTime, FreeSlots, FreeSlotsWithDuration, UsedSlots, RequestedSlots, ReservationPolicy) VALUES
('urn:glue2:ce.example.org/share/long', NULL, 172800, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'production', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 120, NULL, NULL, NULL, NULL);
INSERT INTO ComputingShare_Tag (ID, Position, Value) VALUES
('urn:glue2:ce.example.org/share/long', 0, 'gpu'),
('urn:glue2:ce.example.org/share/long', 1, 'eu');
INSERT INTO ComputingManager (ID, Reservation, BulkSubmission, TotalPhysicalCPUs, TotalLogicalCPUs, TotalSlots, SlotsUsedByLocalJobs, SlotsUsedByGridJobs, Homogeneous, LogicalCPUDistribution, WorkingAreaShared, WorkingAreaGuaranteed, WorkingAreaTotal, WorkingAreaFree, WorkingAreaLifeTime, WorkingAreaMultiSlotTotal, WorkingAreaMultiSlotFree, WorkingAreaMultiSlotLifeTime, CacheTotal, CacheFree, TmpDir, ScratchDir, ApplicationDir) VALUES
('urn:glue2:ce.example.org/manager', NULL, NULL, NULL, NULL, 6400, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO ExecutionEnvironment (ID, Platform, VirtualMachine, TotalInstances, UsedInstances, UnavailableInstances, PhysicalCPUs, LogicalCPUs, CPUMultiplicity, CPUVendor, CPUModel, CPUVersion, CPUClockSpeed, CPUTimeScalingFactor, WallTimeScalingFactor, MainMemorySize, VirtualMemorySize, OSFamily, OSName, OSVersion, ConnectivityIn, ConnectivityOut) VALUES
('urn:glue2:ce.example.org/nodes', 'amd64', NULL, 100, NULL, NULL, NULL, 64, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 256000, NULL, 'linux', NULL, NULL, 'false', 'true');
INSERT INTO StorageService (ID) VALUES
('urn:glue2:se.example.org');
INSERT INTO StorageShare (ID, ServingState, Path, SharingID, AccessLatency, DefaultLifeTime, MaximumLifeTime, Tag) VALUES
('urn:glue2:se.example.org/share/atlas', 'production', '/data/atlas', 'dedicated', 'online', NULL, NULL, NULL);
INSERT INTO StorageShareCapacity (ID, Class, CreationTime, Validity, Name, Type, TotalSize, FreeSize, UsedSize, ReservedSize) VALUES
('urn:glue2:se.example.org/share/atlas/capacity', 'StorageShareCapacity', NULL, NULL, NULL, 'online', 500000, NULL, 320000, NULL);
INSERT INTO StorageShareCapacity_Share (ID, Position, TargetID) VALUES
('urn:glue2:se.example.org/share/atlas/capacity', 0, 'urn:glue2:se.example.org/share/atlas');
COMMIT;
