//go:build unix

package browser_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

type params map[string]any

// A tab is the one page of a headless Chromium, driven by the DevTools protocol over a pipe.
type tab struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// loads counts the documents that have loaded, and requested has each URL asked for.
	loads     int
	requested []string
}

type message struct {
	ID            int
	Method        string
	Result, Error json.RawMessage
	Params        struct{ Request struct{ URL string } }
}

// settings says what the browser allows.
type settings struct{ cookies, scripts bool }

// openTab starts a browser that can reach only 127.0.0.1, also by any name under .test.
func openTab(t *testing.T, allowed settings) *tab {
	program, profile := testenv.Program(t, "chromium"), t.TempDir()
	setting := map[bool]int{true: 1, false: 2}
	require.NoError(t, os.Mkdir(filepath.Join(profile, "Default"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(profile, "Default", "Preferences"),
		fmt.Appendf(nil, `{"profile":{"default_content_setting_values":{"javascript":%d,"cookies":%d}}}`, setting[allowed.scripts], setting[allowed.cookies]), 0o600))

	itsInput, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, itsOutput, err := os.Pipe()
	require.NoError(t, err)
	// The sandbox cannot start as root or in most containers.
	cmd := exec.Command(program, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
		"--disable-back-forward-cache",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--password-store=basic",
		"--remote-debugging-pipe", "--user-data-dir="+profile, "about:blank")
	cmd.ExtraFiles = []*os.File{itsInput, itsOutput}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	_, _ = itsInput.Close(), itsOutput.Close()
	t.Cleanup(func() {
		// Chromium quits, and removes its temporary files, when its input closes.
		kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		defer time.AfterFunc(10*time.Second, kill).Stop()
		_, _, _ = commands.Close(), cmd.Wait(), replies.Close()
		kill() // its children may still be writing to the profile
	})
	require.NoError(t, replies.SetReadDeadline(time.Now().Add(90*time.Second)))

	b := &tab{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var ids struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &ids)
	b.call("Target.attachToTarget", params{"targetId": ids.TargetID, "flatten": true}, &ids)
	b.session = ids.SessionID
	// A headless browser says so in its name, which a person's does not.
	b.call("Emulation.setUserAgentOverride", params{"userAgent": phone}, nil)
	b.call("Emulation.setDeviceMetricsOverride", params{"width": phoneWidth, "height": 640, "deviceScaleFactor": 1, "mobile": true}, nil)
	b.call("Page.enable", params{}, nil)
	b.call("Network.enable", params{}, nil)
	return b
}

func (b *tab) read() (m message) {
	b.t.Helper()
	text, err := b.replies.ReadBytes(0)
	require.NoError(b.t, err)
	require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch {
	case m.Method == "Network.requestWillBeSent":
		b.requested = append(b.requested, m.Params.Request.URL)
	case m.Method == "Page.loadEventFired" && len(b.requested) > 0:
		b.loads++
	}
	return m
}

// call decodes the command's result into result, unless that is nil.
func (b *tab) call(method string, p params, result any) {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": p}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(b.t, err)
	m := b.read()
	for m.ID != b.lastID {
		m = b.read()
	}
	require.Empty(b.t, string(m.Error), method)
	if result != nil {
		require.NoError(b.t, json.Unmarshal(m.Result, result))
	}
}

// await reads events until the nth document has loaded.
func (b *tab) await(n int) {
	for b.loads < n {
		b.read()
	}
}

// open loads a page.
func (b *tab) open(url string) { b.load("Page.navigate", params{"url": url}) }

// load gives a command, and waits for the document that it leads to.
func (b *tab) load(method string, p params) {
	loaded := b.loads
	b.call(method, p, nil)
	b.await(loaded + 1)
}

// goBack presses the browser's button.
func (b *tab) goBack() {
	var history struct {
		CurrentIndex int
		Entries      []struct{ ID int }
	}
	b.call("Page.getNavigationHistory", params{}, &history)
	b.load("Page.navigateToHistoryEntry", params{"entryId": history.Entries[history.CurrentIndex-1].ID})
}

// evaluate returns the text that a script gives, which runs as if typed into the console.
func (b *tab) evaluate(script string) string {
	var out struct{ Result struct{ Value string } }
	b.call("Runtime.evaluate", params{"expression": script, "awaitPromise": true}, &out)
	return out.Result.Value
}

// spoken returns what a screen reader is given, as "role: name".
func (b *tab) spoken() (lines []string) {
	var tree struct {
		Nodes []struct{ Role, Name struct{ Value string } }
	}
	b.call("Accessibility.getFullAXTree", params{}, &tree)
	for _, node := range tree.Nodes {
		lines = append(lines, node.Role.Value+": "+node.Name.Value)
	}
	return lines
}

// screenshot returns a PNG in the light or the dark colour scheme.
func (b *tab) screenshot(scheme string) []byte {
	var shot struct{ Data []byte }
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
	b.call("Page.captureScreenshot", params{}, &shot)
	return shot.Data
}
