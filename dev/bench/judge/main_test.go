package main

import (
	"strings"
	"testing"

	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/testkit/apitest"
)

func TestAJudgeThatKnowsTwoLabelsAgreesInHalfOfTheCases(t *testing.T) {
	judge := apitest.Start(t, func(r apitest.Request) apitest.Response {
		if strings.Contains(r.Messages[1].Content, "I need to") {
			return apitest.Say(`{"label": "wrong"}`)
		}
		return apitest.Say(`{"label": "uncertain"}`)
	})
	var out strings.Builder
	session := endpoint.NewSession(endpoint.Options{Dir: t.TempDir(), MaxRequests: -1, Notify: func(string) {}})
	if err := run(t.Context(), &out, session, judge.URL+"#j", ""); err != nil || !strings.Contains(out.String(), "32 of 64 cases: 50.0%") {
		t.Errorf("%v\n%s", err, &out)
	}
}
