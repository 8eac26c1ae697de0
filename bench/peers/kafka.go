package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/raft/porttest"
)

// Each node is a broker and a controller, and syncs every message. The heartbeats are frequent so that a new consumer
// gets its partition soon, and the limit on locks is raised so that it does not hold up the rows with many consumers.
const kafkaConfig = `node.id=%d
process.roles=broker,controller
listeners=PLAINTEXT://%s,CONTROLLER://%s
controller.listener.names=CONTROLLER
controller.quorum.voters=%s
log.dirs=%s
log.flush.interval.messages=1
min.insync.replicas=2
offsets.topic.num.partitions=3
share.coordinator.state.topic.num.partitions=3
group.share.min.heartbeat.interval.ms=200
group.share.heartbeat.interval.ms=200
group.share.max.partition.max.record.locks=10000
group.share.partition.max.record.locks=10000
`

type kafkaCluster struct {
	classPath, folder, release string
	addresses                  []string
	processes                  [nodeCount]*harness.Process
}

func newKafka(s settings, folder string) (system, error) {
	servers, _ := filepath.Glob(filepath.Join(s.kafka, "kafka_*.jar")) // A bad pattern finds nothing.
	if len(servers) != 1 {
		return nil, fmt.Errorf("the folder %q does not hold Kafka's jars: use `make bench-peers`, or set -kafka", s.kafka)
	}
	addresses, err := porttest.FreeAddresses(2 * nodeCount)
	if err != nil {
		return nil, err
	}
	k := &kafkaCluster{classPath: filepath.Join(s.kafka, "*"), folder: folder, addresses: addresses[:nodeCount]}
	k.release = strings.TrimSuffix(filepath.Base(servers[0]), ".jar")
	controllers := addresses[nodeCount:]
	var voters []string
	for i, address := range controllers {
		voters = append(voters, fmt.Sprint(i, "@", address))
	}
	// A cluster id is 16 bytes in base64, whose last character has only two bits that count.
	clusterID := rand.Text()[:21] + "A"
	for i, address := range k.addresses {
		config := fmt.Appendf(nil, kafkaConfig, i, address, controllers[i], strings.Join(voters, ","), k.path(i))
		if err := os.WriteFile(k.path(i)+".conf", config, 0o600); err != nil {
			return nil, err
		}
		format := k.java("kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", k.path(i)+".conf")
		if output, err := format.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("formatting a node's folder: %w\n%s", err, output)
		}
	}
	return k, nil
}

func (k *kafkaCluster) path(node int) string { return filepath.Join(k.folder, fmt.Sprint("n", node)) }

func (k *kafkaCluster) java(classAndArguments ...string) *exec.Cmd {
	options := []string{"-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", k.classPath}
	return exec.Command("java", append(options, classAndArguments...)...)
}

func (k *kafkaCluster) start(ctx context.Context) error {
	for i := range k.processes {
		if k.processes[i].Running() {
			continue
		}
		process, err := harness.Launch(k.java("kafka.Kafka", k.path(i)+".conf"), k.path(i)+".log")
		if err != nil {
			return err
		}
		k.processes[i] = process
	}
	admin, err := k.connect()
	if err != nil {
		return err
	}
	defer admin.Close()
	for _, process := range k.processes {
		if err := process.Await(ctx, func() error { return wantAllBrokers(ctx, admin) }); err != nil {
			return err
		}
	}
	return nil
}

func wantAllBrokers(ctx context.Context, admin *kgo.Client) error {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, admin)
	if err == nil && len(metadata.Brokers) != nodeCount {
		return fmt.Errorf("%d brokers have joined", len(metadata.Brokers))
	}
	return err
}

func (k *kafkaCluster) connect(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(k.addresses...), kgo.DisableClientMetrics())...)
}

func (k *kafkaCluster) version() string           { return k.release }
func (k *kafkaCluster) nodes() []*harness.Process { return k.processes[:] }

func (k *kafkaCluster) stop() {
	for _, process := range k.processes {
		process.Kill()
	}
}

func (k *kafkaCluster) open(ctx context.Context, _ row, _ contender) (*session, error) {
	q, err := newKafkaQueue(ctx, k)
	if err != nil {
		return nil, err
	}
	return &session{queue: q, close: q.close}, nil
}
