package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/busq/busq/api/client"
	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/harness/mosquitto"
	"github.com/busq/busq/bench/harness/runner"
)

// mqttTopics is how many devices publish.
const mqttTopics = 100

// An mqttTrial has a Mosquitto with its default window, which keeps every message for a subscriber that lags.
type mqttTrial struct {
	*trial
	folder string
	broker *mosquitto.Broker
	count  int64
}

// mqttBridge compares what `busq mqtt` stores with what the same broker gives a subscriber that only counts. Each rate is
// measured from the first publication to the last arrival, while one publisher sends as fast as the broker acknowledges.
func mqttBridge(ctx context.Context, t *trial) error {
	m := &mqttTrial{trial: t, count: t.scaled(200_000)}
	t.title = fmt.Sprintf("%s MQTT messages at QoS 1, on %d topics", runner.Commas(m.count), mqttTopics)
	var err error
	m.folder, err = os.MkdirTemp("", "busq-mqtt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(m.folder)
	m.broker, err = mosquitto.New(m.folder, "max_queued_messages 0", "set_tcp_nodelay true")
	if err != nil {
		return err
	}
	defer func() { m.broker.Kill() }()
	if err := m.broker.Start(ctx); err != nil {
		return err
	}
	bare, err := m.bareRate(ctx)
	if err != nil {
		return err
	}
	for _, protocol := range []string{"5", "3.1.1"} {
		rate, err := m.bridgeRate(ctx, protocol)
		if err != nil {
			return err
		}
		t.reportShare("stored through MQTT "+protocol+", against a bare subscriber", rate, bare)
	}
	return nil
}

// rate publishes the trial's messages under a first level, and waits until arrived has counted them all.
func (m *mqttTrial) rate(ctx context.Context, level string, arrived func() (int64, error)) (float64, error) {
	publisher, err := m.broker.Connect(ctx)
	if err != nil {
		return 0, err
	}
	defer publisher.Close()
	payload := `"` + strings.Repeat("x", payloadBytes-2) + `"`
	startedAt := time.Now()
	err = publisher.PublishMany(ctx, int(m.count), func(i int) (string, string) {
		return fmt.Sprint(level, "/", i%mqttTopics), payload
	})
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	err = harness.Await(ctx, func() error {
		count, err := arrived()
		if err == nil && count != m.count {
			err = fmt.Errorf("%d of %d messages have arrived", count, m.count)
		}
		return err
	})
	return float64(m.count) / time.Since(startedAt).Seconds(), err
}

func (m *mqttTrial) bareRate(ctx context.Context) (float64, error) {
	subscriber, err := m.broker.Connect(ctx)
	if err != nil {
		return 0, err
	}
	defer subscriber.Close()
	var heard atomic.Int64
	if err := subscriber.Subscribe(ctx, "bare/#", func(mosquitto.Message) { heard.Add(1) }); err != nil {
		return 0, err
	}
	return m.rate(ctx, "bare", func() (int64, error) { return heard.Load(), nil })
}

func (m *mqttTrial) bridgeRate(ctx context.Context, protocol string) (float64, error) {
	level := "mqtt" + protocol[:1]
	command := exec.Command(m.cluster.Nodes[0].Binary, "mqtt", "--broker", m.broker.URL(), "--protocol", protocol,
		"--client-id", level, "--in", level+"/#")
	command.Env = []string{"BUSQ_URL=" + strings.Join(m.cluster.URLs(), ","), "BUSQ_TOKEN=" + m.cluster.AdminToken}
	bridge, err := harness.Launch(command, filepath.Join(m.folder, level+".log"))
	if err != nil {
		return 0, err
	}
	defer bridge.Kill()
	err = bridge.Await(ctx, func() error {
		if !strings.Contains(bridge.Log(), "began a new session") {
			return errors.New("the bridge has not subscribed")
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return m.rate(ctx, level, func() (int64, error) {
		page, err := m.client.Queues(ctx, level+".>", client.Page{Max: 1})
		return page.Totals.Ready, err
	})
}
