package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/poolbench/poolbench/internal/analysis/compare"
	"github.com/poolbench/poolbench/internal/store"
)

// A mockGitHub has the comments of pull request 7 in owner/repo.
type mockGitHub struct {
	mu       sync.Mutex
	comments []comment
}

func (m *mockGitHub) addComment(body, userType string) {
	m.comments = append(m.comments, comment{ID: int64(len(m.comments)), Body: body, User: struct{ Type string }{userType}})
}

func (m *mockGitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var request comment
	_ = json.NewDecoder(r.Body).Decode(&request) // a GET has no body
	route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/repos/owner/repo/issues/")
	switch id, isUpdate := strings.CutPrefix(route, "PATCH comments/"); {
	case route == "GET 7/comments":
		size, _ := strconv.Atoi(r.FormValue("per_page"))
		page, _ := strconv.Atoi(r.FormValue("page"))
		size = min(size, 100)
		_ = json.NewEncoder(w).Encode(m.comments[min((page-1)*size, len(m.comments)):min(page*size, len(m.comments))])
	case r.Header.Get("Authorization") != "Bearer writer":
		http.Error(w, `{"message":"Resource not accessible by integration"}`, http.StatusForbidden)
	case utf8.RuneCountInString(request.Body) > 65536:
		http.Error(w, `{"message":"Validation Failed"}`, http.StatusUnprocessableEntity)
	case route == "POST 7/comments":
		m.addComment(request.Body, "Bot")
		w.WriteHeader(http.StatusCreated)
	case isUpdate:
		index, _ := strconv.Atoi(id)
		m.comments[index].Body = request.Body
	default:
		http.NotFound(w, r)
	}
}

func publishTo(t *testing.T, github *mockGitHub, token, key, summary string) (stdout string, err error) {
	t.Helper()
	server := httptest.NewServer(github)
	defer server.Close()
	directory := t.TempDir()
	causes := []compare.Cause{{Function: "lib.F", File: "a,b:c.go", Line: 3, Share: 1}}
	document := compare.Document{Cases: []compare.DocumentCase{{Name: "X\n::stop-commands::%", Unit: "sec/op", Change: new(0.2), Explanation: compare.Explanation{Causes: causes}}}}
	if err := store.WriteJSON(filepath.Join(directory, compare.DocumentFile), document); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(directory, compare.SummaryFile), []byte(summary), 0o600); err != nil {
		t.Fatal(err)
	}
	variables := map[string]string{"GITHUB_API_URL": server.URL, "GITHUB_REPOSITORY": "owner/repo", "GATE_PULL_NUMBER": "7", "GATE_TOKEN": token, "GATE_COMMENT_KEY": key}
	var output strings.Builder
	err = publish(t.Context(), directory, func(name string) string { return variables[name] }, &output)
	return output.String(), err
}

func TestEachJobKeepsOneComment(t *testing.T) {
	const otherCount = 200
	github := new(mockGitHub)
	for range otherCount {
		github.addComment("<!-- poolbench linux -->\npasted", "User")
	}
	for _, push := range [][2]string{{"linux", "first"}, {"macos", strings.Repeat("| µ |\n", 20000)}, {"linux", "second"}} {
		if _, err := publishTo(t, github, "writer", push[0], push[1]); err != nil {
			t.Fatalf("got the error %q, expected none", err)
		}
	}
	own := github.comments[otherCount:]
	if len(own) != 2 || !strings.HasSuffix(own[0].Body, "second") || !strings.Contains(own[1].Body, "cut short") || !strings.HasSuffix(github.comments[0].Body, "pasted") {
		t.Errorf("got the comments %.60v, expected the second summary and a truncated one", own)
	}
}

func TestLinesAreAnnotatedWithoutWriteAccess(t *testing.T) {
	stdout, err := publishTo(t, new(mockGitHub), "reader", "job", "summary")
	const expected = "::error file=a%2Cb%3Ac.go,line=3,title=Benchmark regression::X%0A::stop-commands::%25: sec/op +20%25, 100%25 of it in lib.F\n"
	if stdout != expected || err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("got %q and the error %v, expected %q and status 403", stdout, err, expected)
	}
}
