package ib

import "testing"

func TestMADNames(t *testing.T) {
	for _, test := range [][2]string{
		{MADClass(0x0a).String(), "Vendor-0x0a"}, {MADClass(0x55).String(), "0x55"},
		{ClassSA.MethodName(0x92), "GetTableResp"}, {ClassPerf.MethodName(0x92), "0x92"},
		{ClassSA.AttributeName(0x38), "MCMemberRecord"}, {ClassDirectedSMP.AttributeName(0x1b), "MulticastForwardingTable"},
		{ClassPerf.AttributeName(0x1d), "PortCountersExtended"}, {ClassCM.AttributeName(0x18), "SIDR_REP"},
		{ClassCM.AttributeName(1), "ClassPortInfo"}, {MADClass(0x0a).AttributeName(0x11), "0x0011"},
		{ClassSA.StatusMeaning(0x0301), "busy, no such record"}, {ClassDirectedSMP.StatusMeaning(0x8000), "success"},
		{ClassPerf.StatusMeaning(0x8000), "class code 128"}, {RejectConsumer.Symbol(), "REJ_CONSUMER_DEFINED"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %q, want %q", test[0], test[1])
		}
	}
}
