#!/usr/bin/env perl
# A provider in Perl: publishes the disk usage of the directory in its argument as a storage share.
# Data goes to standard output and messages to standard error. `glueman explain StorageShare` lists the attributes.
use strict;
use warnings;
use POSIX qw(strftime uname);

my $directory = shift // '/tmp';
# IDs must be globally unique, and the same in every run.
my $service_id = 'urn:glue2:' . (uname())[1] . '/my-storage';

# Exit with an error if a measurement fails: GLUEMan then serves the last successful output.
open(my $df_output, '-|', 'df', '-Pk', $directory) or die "cannot run df: $!\n";
my (undef, $usage_line) = <$df_output>;
close($df_output) or die "cannot measure $directory\n";
# GLUE sizes are in GB of 10^9 bytes.
my ($total_gb, $used_gb, $free_gb) = map { int($_ * 1024 / 1e9) } $usage_line =~ /(\d+) +(\d+) +(\d+) +\d+%/;
my $now = strftime('%Y-%m-%dT%H:%M:%SZ', gmtime);

print <<"END";
[StorageService]
ID = $service_id
Type = org.glueman.example
QualityLevel = development

[StorageShare]
ID = $service_id/share
Path = $directory
ServingState = production
AccessLatency = online
SharingID = dedicated
ServiceID = $service_id

[StorageShareCapacity]
ID = $service_id/share/capacity
CreationTime = $now
Type = online
TotalSize = $total_gb
UsedSize = $used_gb
FreeSize = $free_gb
ShareID = $service_id/share
END
