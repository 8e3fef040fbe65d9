#!/usr/bin/env perl
# A provider in Perl: publishes each PROGRAM that is on PATH as an ApplicationEnvironment.
# Usage: software.pl MANAGER_ID PROGRAM...
use strict;
use warnings;

my ($manager_id, @programs) = @ARGV;
die "usage: $0 MANAGER_ID PROGRAM...\n" unless @programs;

for my $program (@programs) {
    my ($path) = grep { -f && -x } map { "$_/$program" } split /:/, $ENV{PATH};
    next unless $path;
    open(my $output, '-|', $path, '--version') or die "cannot run $path: $!\n";
    my ($version) = join('', <$output>) =~ /(\d+(?:\.\d+)+)/;
    $version //= '';    # GLUEMan treats an empty value as absent.
    print <<"END";
[ApplicationEnvironment]
ID = $manager_id/software/$program
AppName = $program
AppVersion = $version
ManagerID = $manager_id

[ApplicationHandle]
ID = $manager_id/software/$program/handle
Type = executable
Value = $path
ApplicationEnvironmentID = $manager_id/software/$program

END
}
