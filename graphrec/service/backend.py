"""What request handlers use: the graph and models in memory, thread pools and the coordinator."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence

from graphrec.api.recommender import Recommender
from graphrec.graph import Graph
from graphrec.methods.base import Model
from graphrec.replication.updates import GraphBase, GraphUpdate
from graphrec.service.coordinator import Coordinator
from graphrec.service.deadlines import await_while_connected
from graphrec.service.live_recommender import LiveRecommender, MissingModelError
from graphrec.service.query_pools import InlinePool, QueryPool

# Few, since each query may hold a compact copy of the graph.
SCORING_THREAD_COUNT, BROWSING_THREAD_COUNT = 4, 2


class Backend(ABC):
    """The state of one worker. A subclass connects it to the coordinator."""

    recommender: LiveRecommender
    # Identifies the snapshot and models in use, where a worker adopts them after a delay.
    generation = 0

    def __init__(self, is_read_only: bool) -> None:
        self.is_read_only = is_read_only
        # Separate, so that slow methods do not delay the explorer's searches.
        self.scoring_pool = QueryPool("scoring", SCORING_THREAD_COUNT)
        self.browsing_pool = QueryPool("browsing", BROWSING_THREAD_COUNT)
        self.inline_pool = InlinePool()

    @property
    def graph(self) -> Graph:
        """The latest graph, which need not be compact."""
        return self.recommender.latest_graph

    @abstractmethod
    async def call[*Arguments, Result](
        self, method: Callable[[Coordinator, *Arguments], Awaitable[Result]], *arguments: *Arguments
    ) -> Result:
        """Call `method` of the coordinator. On return, this worker has all that it published."""

    @abstractmethod
    async def catch_up(self) -> None:
        """Return once `graph` holds every write that any worker has acknowledged."""

    async def run_query[Result](
        self, query: Callable[[Recommender], Result], pool: QueryPool | InlinePool
    ) -> Result:
        """Return the result of `query`, computed in `pool`."""
        while True:
            try:
                return await pool.run(lambda: query(self.recommender))
            except MissingModelError as error:
                method = error.args[0]
            await await_while_connected(self.call(Coordinator.load_model, method))

    def close(self) -> None:
        self.scoring_pool.close()
        self.browsing_pool.close()


class LocalBackend(Backend):
    """The backend of a worker in the coordinator's own process, and its `StateListener`."""

    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__(coordinator.is_read_only)
        self._coordinator = coordinator
        self.recommender = LiveRecommender(coordinator.get_graph(), {})

    async def call[*Arguments, Result](
        self, method: Callable[[Coordinator, *Arguments], Awaitable[Result]], *arguments: *Arguments
    ) -> Result:
        return await method(self._coordinator, *arguments)

    async def catch_up(self) -> None:
        """Return at once, since `graph` is the replica's own."""

    def on_reset(self, base: GraphBase, updates: Sequence[GraphUpdate]) -> None:
        self.recommender.latest_graph = self._coordinator.get_graph()
        self.recommender.drop_derived_state()

    def on_update(self, update: GraphUpdate) -> None:
        self.recommender.latest_graph = self._coordinator.get_graph()

    def on_model(self, location: str, model: Model) -> None:
        is_replacement = location in self.recommender.model_by_location
        self.recommender.model_by_location[location] = model
        if is_replacement:
            self.recommender.drop_derived_state()
