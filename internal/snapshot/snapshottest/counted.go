package snapshottest

import (
	"slices"

	"rdmascope/internal/snapshot"
)

// WhyCountedOnly is the reason that CountOnly records.
const WhyCountedOnly = "a listing is not safe"

// CountOnly makes a snapshot what a repeated look takes where listings are not safe.
func CountOnly(s *snapshot.Snapshot) *snapshot.Snapshot {
	for _, kind := range snapshot.Kinds {
		name := snapshot.ObjectSource(kind)
		s.Sources = slices.DeleteFunc(s.Sources, func(source snapshot.Source) bool { return source.Name == name })
		for i, sample := range s.Samples {
			for _, device := range s.Devices {
				delete(sample.Device(device.Name).Objects, kind)
				s.Sources = append(s.Sources, snapshot.Source{
					Name: name, Subject: device.Name, Sample: i + 1, Status: snapshot.Absent, Reason: WhyCountedOnly, Withheld: true,
				})
			}
		}
	}
	return s
}
