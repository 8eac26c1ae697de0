package main

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/busq/busq/bench/load"
)

// A kafkaQueue is a topic with one partition and three replicas, and a share group of the same name.
type kafkaQueue struct {
	cluster *kafkaCluster
	name    string
	admin   *kgo.Client
	clients []*kgo.Client
}

func newKafkaQueue(ctx context.Context, cluster *kafkaCluster) (*kafkaQueue, error) {
	admin, err := cluster.connect()
	if err != nil {
		return nil, err
	}
	q := &kafkaQueue{cluster: cluster, name: rand.Text(), admin: admin}
	if err := errors.Join(q.createTopic(ctx), q.readFromStart(ctx)); err != nil {
		admin.Close()
		return nil, err
	}
	return q, nil
}

func (q *kafkaQueue) createTopic(ctx context.Context) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: q.name, NumPartitions: 1, ReplicationFactor: nodeCount}}
	answer, err := request.RequestWith(ctx, q.admin)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(answer.Topics[0].ErrorCode)
}

// readFromStart has the share group deliver the messages that were produced before its first consumer joined.
func (q *kafkaQueue) readFromStart(ctx context.Context) error {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig,
		ResourceName: q.name,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	answer, err := request.RequestWith(ctx, q.admin)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(answer.Resources[0].ErrorCode)
}

func (q *kafkaQueue) connect(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := q.cluster.connect(options...)
	if err == nil {
		q.clients = append(q.clients, client)
	}
	return client, err
}

// Producer flushes by hand, so that the messages of a call travel as one batch.
func (q *kafkaQueue) Producer(context.Context) (load.Put, error) {
	client, err := q.connect(kgo.DefaultProduceTopic(q.name), kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return func(ctx context.Context, payloads [][]byte) error {
		produced := kgo.AbortingFirstErrPromise(client)
		for _, payload := range payloads {
			client.Produce(ctx, kgo.SliceRecord(payload), produced.Promise())
		}
		if err := client.Flush(ctx); err != nil {
			return err
		}
		return produced.Err()
	}, err
}

// Consumer acknowledges each batch without waiting for Kafka to confirm that.
func (q *kafkaQueue) Consumer(_ context.Context, batch int) (load.Get, error) {
	client, err := q.connect(kgo.ConsumeTopics(q.name), kgo.ShareGroup(q.name), kgo.ShareMaxRecords(int32(batch)))
	return func(ctx context.Context) ([][]byte, error) {
		client.MarkAcks(kgo.AckAccept)
		fetches := client.PollFetches(ctx)
		var payloads [][]byte
		for record := range fetches.RecordsAll() {
			payloads = append(payloads, record.Value)
		}
		return payloads, fetches.Err()
	}, err
}

func (q *kafkaQueue) close(ctx context.Context) error {
	defer q.admin.Close()
	for _, client := range q.clients {
		client.Close()
	}
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &q.name}}
	answer, err := request.RequestWith(ctx, q.admin)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(answer.Topics[0].ErrorCode)
}
